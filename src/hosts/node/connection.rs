//! The two pipes of one thread of the program.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};

use bytes::{Buf, Bytes};
use rustix::event::{PollFd, PollFlags};

use super::folder::Folder;
use super::pipe::NamedPipe;
use crate::hosts::loaded::Answer;
use crate::wire::channel::{DOWN_SUFFIX, HELLO, UP_SUFFIX};
use crate::wire::recording::{HEAD_BYTES, Head};

/// Four full logs, and the most that Linux allows by default. With the usual 64 KiB, the guest
/// waits while each of its logs is replayed.
const LARGE_PIPE_BYTES: usize = 1 << 20;
/// A thread that sends this much at once allocates enough, or asks about a module large enough, to
/// need large pipes.
const BUSY_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProcessId(u32);

pub struct Message<'a> {
    pub process: ProcessId,
    pub kind: u32,
    pub number: u32,
    pub payload: &'a [u8],
}

pub struct Connection {
    up: File,
    down: File,
    /// Kept until the thread has opened its ends.
    names: Option<[NamedPipe; 2]>,
    /// Known from the first message on.
    pub process: Option<ProcessId>,
    /// The start of a message whose rest is still to come.
    inbox: Vec<u8>,
    /// What the thread has yet to take of an answer.
    outbox: bytes::buf::Chain<Bytes, Bytes>,
    pub is_busy: bool,
    pub has_large_pipes: bool,
    pub is_closed: bool,
}

impl Connection {
    pub fn new(folder: &Folder, ticket: u32) -> io::Result<Self> {
        let up = NamedPipe::create(folder.pipe(&format!("{ticket}{UP_SUFFIX}")))?;
        let down = NamedPipe::create(folder.pipe(&format!("{ticket}{DOWN_SUFFIX}")))?;
        Ok(Self {
            up: up.reader()?,
            down: down.writer()?,
            names: Some([up, down]),
            process: None,
            inbox: Vec::new(),
            outbox: Bytes::new().chain(Bytes::new()),
            is_busy: false,
            has_large_pipes: false,
            is_closed: false,
        })
    }

    /// What to wait for. A thread that awaits an answer sends nothing.
    pub fn awaited(&self) -> PollFd<'_> {
        if self.outbox.has_remaining() {
            PollFd::new(&self.down, PollFlags::OUT)
        } else {
            PollFd::new(&self.up, PollFlags::IN)
        }
    }

    /// Gives `handle` each message that had been sent whole when the call began.
    pub fn exchange(&mut self, handle: &mut impl FnMut(Message) -> Option<Answer>) {
        let bytes_before = self.inbox.len();
        // The limit keeps a thread that writes without pause from holding up the others.
        let mut pipe = (&self.up).take(LARGE_PIPE_BYTES as u64);
        self.is_closed = match pipe.read_to_end(&mut self.inbox) {
            Ok(_) => pipe.limit() > 0,
            Err(error) => error.kind() != ErrorKind::WouldBlock,
        };
        self.is_busy = self.inbox.len() - bytes_before >= BUSY_BYTES;
        self.handle_messages(handle);
        self.send_answer();
    }

    fn handle_messages(&mut self, handle: &mut impl FnMut(Message) -> Option<Answer>) {
        let mut rest = &self.inbox[..];
        while let Some(head) = Head::parse(rest)
            && let Some((payload, after)) =
                rest[HEAD_BYTES..].split_at_checked(head.length as usize)
        {
            rest = after;
            let kind = u32::from_le_bytes(head.kind);
            if kind == HELLO {
                self.process = Some(ProcessId(head.number));
                self.names = None;
            } else if let Some(process) = self.process {
                let message = Message {
                    process,
                    kind,
                    number: head.number,
                    payload,
                };
                if let Some(answer) = handle(message) {
                    let words = [answer.number, answer.bytes.len() as u32];
                    let head = Bytes::from(words.map(u32::to_le_bytes).concat());
                    self.outbox = head.chain(answer.bytes);
                }
            }
        }
        let handled_bytes = self.inbox.len() - rest.len();
        self.inbox.drain(..handled_bytes);
        if handled_bytes > 0 {
            // A question is as large as its module.
            self.inbox.shrink_to(2 * LARGE_PIPE_BYTES);
        }
    }

    fn send_answer(&mut self) {
        while self.outbox.has_remaining() {
            match self.down.write(self.outbox.chunk()) {
                Ok(written) => self.outbox.advance(written),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                // The thread has gone, which the other pipe will show.
                Err(_) => self.outbox.advance(self.outbox.remaining()),
            }
        }
    }

    pub fn enlarge_pipes(&mut self) {
        self.has_large_pipes = true;
        // A small pipe is only slower, and other systems have no other.
        #[cfg(target_os = "linux")]
        for pipe in [&self.up, &self.down] {
            _ = rustix::pipe::fcntl_setpipe_size(pipe, LARGE_PIPE_BYTES);
        }
    }
}
