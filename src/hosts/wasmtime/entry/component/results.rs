//! Takes what a call has returned: keeps its resource, reads its streams, and writes it as WAVE.

use std::pin::Pin;
use std::task::{Context, Poll};

use wasmtime::component::{ResourceAny, Source, StreamAny, StreamConsumer, StreamResult, Val};
use wasmtime::{Result, Store, StoreContextMut};

use crate::hosts::wasmtime::store::StoreData;
use crate::hosts::wasmtime::values::visit_leaves;

/// What the call at one position has last returned.
#[derive(Default)]
pub struct Returned {
    /// Has a label in place of all that WAVE cannot write.
    value: Option<Val>,
    /// The first resource in it.
    pub resource: Option<ResourceAny>,
}

impl Returned {
    /// `position` is that of the call.
    pub fn take(
        store: &mut Store<StoreData>,
        mut value: Option<Val>,
        position: usize,
    ) -> Result<Self> {
        let mut resource = None;
        let mut channels = Vec::new();
        let mut relabel = |leaf: &mut Val| {
            let label = match leaf {
                Val::Resource(handle) if resource.is_none() => {
                    resource = Some(*handle);
                    format!("${}", position + 1)
                }
                Val::Resource(_) => "a resource".to_owned(),
                Val::Stream(stream) if stream.clone().try_into_stream_reader::<u8>().is_ok() => {
                    "a stream of bytes".to_owned()
                }
                Val::Stream(_) => "a stream that was closed unread".to_owned(),
                Val::Future(_) => "a future that was closed unread".to_owned(),
                Val::ErrorContext(_) => "an error context".to_owned(),
                _ => return,
            };
            channels.push(std::mem::replace(leaf, Val::Enum(label)));
        };
        if let Some(value) = &mut value {
            visit_leaves(value, &mut relabel);
        }
        for channel in channels {
            match channel {
                Val::Stream(stream) => read_or_close(store, stream)?,
                Val::Future(mut future) => future.close(&mut *store)?,
                _ => {}
            }
        }
        Ok(Self { value, resource })
    }

    pub fn is_error(&self) -> bool {
        matches!(self.value, Some(Val::Result(Err(_))))
    }

    /// Gives nothing for a function with no result.
    pub fn to_wave(&self) -> Option<String> {
        self.value.as_ref()?.to_wave().ok()
    }
}

/// wasmtime reads only a stream whose type is known when the host is compiled.
fn read_or_close(store: &mut Store<StoreData>, mut stream: StreamAny) -> Result<()> {
    match stream.clone().try_into_stream_reader::<u8>() {
        Ok(bytes) => bytes.pipe(store, Discard),
        Err(_) => stream.close(store),
    }
}

struct Discard;

impl StreamConsumer<StoreData> for Discard {
    type Item = u8;

    fn poll_consume(
        self: Pin<&mut Self>,
        _: &mut Context,
        store: StoreContextMut<StoreData>,
        source: Source<u8>,
        _: bool,
    ) -> Poll<Result<StreamResult>> {
        let mut source = source.as_direct(store);
        let length = source.remaining().len();
        source.mark_read(length);
        Poll::Ready(Ok(StreamResult::Completed))
    }
}
