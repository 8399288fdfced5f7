//! What a stubbed import of a component does with its arguments, and what it returns.

use wasmtime::component::types::ComponentFunc;
use wasmtime::component::{ResourceAny, ResourceDynamic, ResourceType, Type, Val};
use wasmtime::{Result, StoreContextMut, format_err};

use crate::hosts::wasmtime::store::StoreData;
use crate::hosts::wasmtime::values::visit_leaves;
use crate::sync::lock;

type Store<'a> = StoreContextMut<'a, StoreData>;

/// A resource of which we know nothing has the type with one of the numbers below this.
#[derive(Clone, Copy)]
pub struct StubbedResources(pub u32);

/// The handles that a call was given. It must not return while it holds a borrowed one.
pub fn handles_among(arguments: &[Val]) -> Vec<ResourceAny> {
    let mut handles = Vec::new();
    for mut argument in arguments.iter().cloned() {
        visit_leaves(&mut argument, &mut |leaf| {
            if let Val::Resource(handle) = leaf {
                handles.push(*handle);
            }
        });
    }
    handles
}

impl StubbedResources {
    /// `name` is that of the import.
    pub fn answer(
        self,
        store: &mut Store,
        name: &str,
        ty: &ComponentFunc,
        results: &mut [Val],
    ) -> Result<()> {
        lock(&store.data().traffic).note_stub(name);
        for (result, ty) in results.iter_mut().zip(ty.results()) {
            *result = self.emptiest(store, &ty).ok_or_else(|| {
                format_err!(
                    "it called the import {name}, which returns a stream, a future or a resource of \
                     WASI's, and --stub cannot make one; compose it with a component that does"
                )
            })?;
        }
        Ok(())
    }

    /// Zero, empty, `none`, `ok`, the first case, or a fresh resource.
    fn emptiest(self, store: &mut Store, ty: &Type) -> Option<Val> {
        Some(match ty {
            Type::Bool => Val::Bool(false),
            Type::S8 => Val::S8(0),
            Type::U8 => Val::U8(0),
            Type::S16 => Val::S16(0),
            Type::U16 => Val::U16(0),
            Type::S32 => Val::S32(0),
            Type::U32 => Val::U32(0),
            Type::S64 => Val::S64(0),
            Type::U64 => Val::U64(0),
            Type::Float32 => Val::Float32(0.0),
            Type::Float64 => Val::Float64(0.0),
            Type::Char => Val::Char('\0'),
            Type::String => Val::String(String::new()),
            Type::List(_) => Val::List(Vec::new()),
            Type::Flags(_) => Val::Flags(Vec::new()),
            Type::Option(_) => Val::Option(None),
            Type::Enum(cases) => Val::Enum(cases.names().next()?.to_owned()),
            Type::Result(result) => Val::Result(Ok(self.payload(store, result.ok())?)),
            Type::Variant(variant) => {
                let case = variant.cases().next()?;
                Val::Variant(case.name.to_owned(), self.payload(store, case.ty)?)
            }
            Type::Tuple(tuple) => {
                let items = tuple.types().map(|ty| self.emptiest(store, &ty));
                Val::Tuple(items.collect::<Option<_>>()?)
            }
            Type::Record(record) => {
                let mut fields = Vec::new();
                for field in record.fields() {
                    fields.push((field.name.to_owned(), self.emptiest(store, &field.ty)?));
                }
                Val::Record(fields)
            }
            Type::Own(resource) => Val::Resource(self.new_resource(store, *resource)?),
            _ => return None,
        })
    }

    fn payload(self, store: &mut Store, ty: Option<Type>) -> Option<Option<Box<Val>>> {
        match ty {
            Some(ty) => Some(Some(Box::new(self.emptiest(store, &ty)?))),
            None => Some(None),
        }
    }

    fn new_resource(self, store: &mut Store, ty: ResourceType) -> Option<ResourceAny> {
        let number = (0..self.0).find(|&number| ResourceType::host_dynamic(number) == ty)?;
        let resource = ResourceDynamic::new_own(0, number);
        resource.try_into_resource_any(store).ok()
    }
}
