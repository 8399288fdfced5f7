//! A component's arguments and results, written as JSON.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use wasmtime::component::types::ComponentFunc;
use wasmtime::component::{Type, Val};

pub fn parse_arguments(list: &str, function: &ComponentFunc) -> Result<Vec<Val>> {
    let values: Vec<Value> = serde_json::from_str(&format!("[{list}]"))
        .context("write each argument as JSON, as in 'greet(\"Ada\", 3)'")?;
    let names: Vec<_> = function.params().map(|(name, _)| name).collect();
    ensure!(
        values.len() == names.len(),
        "it takes ({}); write each argument as JSON",
        names.join(", ")
    );
    let convert = |(value, (name, ty)): (&Value, (&str, Type))| {
        from_json(value, &ty).with_context(|| format!("{value} does not fit the type of {name}"))
    };
    values.iter().zip(function.params()).map(convert).collect()
}

fn from_json(value: &Value, ty: &Type) -> Option<Val> {
    fn plain<T: serde::de::DeserializeOwned>(value: &Value) -> Option<T> {
        T::deserialize(value).ok()
    }
    Some(match ty {
        Type::Bool => Val::Bool(plain(value)?),
        Type::S8 => Val::S8(plain(value)?),
        Type::U8 => Val::U8(plain(value)?),
        Type::S16 => Val::S16(plain(value)?),
        Type::U16 => Val::U16(plain(value)?),
        Type::S32 => Val::S32(plain(value)?),
        Type::U32 => Val::U32(plain(value)?),
        Type::S64 => Val::S64(plain(value)?),
        Type::U64 => Val::U64(plain(value)?),
        Type::Float32 => Val::Float32(plain(value)?),
        Type::Float64 => Val::Float64(plain(value)?),
        Type::Char => Val::Char(plain(value)?),
        Type::String => Val::String(plain(value)?),
        Type::Enum(cases) => {
            Val::Enum(plain(value).filter(|name: &String| cases.names().any(|case| case == name))?)
        }
        Type::Flags(_) => Val::Flags(plain(value)?),
        Type::List(list) => Val::List(
            value
                .as_array()?
                .iter()
                .map(|item| from_json(item, &list.ty()))
                .collect::<Option<_>>()?,
        ),
        Type::Tuple(tuple) => {
            let items = value
                .as_array()
                .filter(|items| items.len() == tuple.types().len())?;
            Val::Tuple(
                items
                    .iter()
                    .zip(tuple.types())
                    .map(|(item, ty)| from_json(item, &ty))
                    .collect::<Option<_>>()?,
            )
        }
        Type::Record(record) => {
            let fields = record.fields().map(|field| {
                Some((
                    field.name.to_owned(),
                    from_json(&value[field.name], &field.ty)?,
                ))
            });
            Val::Record(fields.collect::<Option<_>>()?)
        }
        Type::Option(_) if value.is_null() => Val::Option(None),
        Type::Option(option) => Val::Option(Some(from_json(value, &option.ty())?.into())),
        Type::Variant(variant) => variant.cases().find_map(|case| {
            Some(Val::Variant(
                case.name.to_owned(),
                payload(value, case.name, case.ty)?,
            ))
        })?,
        Type::Result(result) => Val::Result(
            payload(value, "ok", result.ok())
                .map(Ok)
                .or_else(|| payload(value, "err", result.err()).map(Err))?,
        ),
        _ => return None,
    })
}

/// A case is its name, or an object that maps its name to its payload. None if the value is another case.
fn payload(value: &Value, case: &str, ty: Option<Type>) -> Option<Option<Box<Val>>> {
    match ty {
        None => (value == case).then_some(None),
        Some(ty) => Some(Some(from_json(value.get(case)?, &ty)?.into())),
    }
}

pub fn to_json(value: &Val) -> Value {
    let case = |name: &str, payload: &Option<Box<Val>>| {
        payload
            .as_ref()
            .map_or_else(|| json!(name), |payload| json!({name: to_json(payload)}))
    };
    match value {
        Val::Bool(value) => json!(value),
        Val::S8(value) => json!(value),
        Val::U8(value) => json!(value),
        Val::S16(value) => json!(value),
        Val::U16(value) => json!(value),
        Val::S32(value) => json!(value),
        Val::U32(value) => json!(value),
        Val::S64(value) => json!(value),
        Val::U64(value) => json!(value),
        Val::Float32(value) => json!(value),
        Val::Float64(value) => json!(value),
        Val::Char(value) => json!(value),
        Val::String(value) | Val::Enum(value) => json!(value),
        Val::Flags(names) => json!(names),
        Val::List(items) | Val::Tuple(items) => items.iter().map(to_json).collect(),
        Val::Record(fields) => fields
            .iter()
            .map(|(name, value)| (name, to_json(value)))
            .collect(),
        Val::Option(value) => value.as_deref().map_or(Value::Null, to_json),
        Val::Variant(name, payload) => case(name, payload),
        Val::Result(Ok(payload)) => case("ok", payload),
        Val::Result(Err(payload)) => case("err", payload),
        _ => json!("a handle"),
    }
}
