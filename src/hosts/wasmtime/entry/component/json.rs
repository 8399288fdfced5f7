//! A component's arguments, written as JSON.
//!
//! A case of a variant or a result is its name, as in `"ok"`, or an object that maps its name to
//! its payload, as in `{"ok": 3}`.

use serde::de::DeserializeOwned;
use serde_json::Value;
use wasmtime::component::{Type, Val, types};

/// `list` is what the user typed between the parentheses. Gives nothing unless it is JSON, and has a
/// value that fits for each of `types`.
pub fn parse_arguments(list: &str, types: &[Type]) -> Option<Vec<Val>> {
    let values: Vec<Value> = serde_json::from_str(&format!("[{list}]")).ok()?;
    if values.len() != types.len() {
        return None;
    }
    let pairs = values.iter().zip(types);
    pairs.map(|(value, ty)| from_json(value, ty)).collect()
}

/// Gives nothing if the value does not fit the type.
fn from_json(value: &Value, ty: &Type) -> Option<Val> {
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
        Type::Flags(_) => Val::Flags(plain(value)?),
        Type::Enum(cases) => enum_from_json(value, cases)?,
        Type::List(list) => list_from_json(value, list)?,
        Type::Tuple(tuple) => tuple_from_json(value, tuple)?,
        Type::Record(record) => record_from_json(value, record)?,
        Type::Option(_) if value.is_null() => Val::Option(None),
        Type::Option(option) => Val::Option(Some(Box::new(from_json(value, &option.ty())?))),
        Type::Variant(variant) => variant_from_json(value, variant)?,
        Type::Result(result) => result_from_json(value, result)?,
        _ => return None,
    })
}

fn plain<T: DeserializeOwned>(value: &Value) -> Option<T> {
    T::deserialize(value).ok()
}

fn enum_from_json(value: &Value, cases: &types::Enum) -> Option<Val> {
    let name = cases.names().find(|&name| value == name)?;
    Some(Val::Enum(name.to_owned()))
}

fn list_from_json(value: &Value, list: &types::List) -> Option<Val> {
    let mut items = Vec::new();
    for item in value.as_array()? {
        items.push(from_json(item, &list.ty())?);
    }
    Some(Val::List(items))
}

fn tuple_from_json(value: &Value, tuple: &types::Tuple) -> Option<Val> {
    let given = value.as_array()?;
    if given.len() != tuple.types().len() {
        return None;
    }
    let mut items = Vec::new();
    for (item, ty) in given.iter().zip(tuple.types()) {
        items.push(from_json(item, &ty)?);
    }
    Some(Val::Tuple(items))
}

/// A field that is left out is read as `null`, which fits an option.
fn record_from_json(value: &Value, record: &types::Record) -> Option<Val> {
    let mut fields = Vec::new();
    for field in record.fields() {
        let field_value = from_json(&value[field.name], &field.ty)?;
        fields.push((field.name.to_owned(), field_value));
    }
    Some(Val::Record(fields))
}

fn variant_from_json(value: &Value, variant: &types::Variant) -> Option<Val> {
    for case in variant.cases() {
        if let Some(payload) = case_from_json(value, case.name, case.ty) {
            return Some(Val::Variant(case.name.to_owned(), payload));
        }
    }
    None
}

fn result_from_json(value: &Value, result: &types::ResultType) -> Option<Val> {
    if let Some(payload) = case_from_json(value, "ok", result.ok()) {
        return Some(Val::Result(Ok(payload)));
    }
    let payload = case_from_json(value, "err", result.err())?;
    Some(Val::Result(Err(payload)))
}

/// What a case of a variant or a result carries, if it carries anything.
type Payload = Option<Box<Val>>;

/// Gives nothing if the value is another case, or if its payload does not fit.
fn case_from_json(value: &Value, name: &str, payload_type: Option<Type>) -> Option<Payload> {
    match payload_type {
        Some(ty) => {
            let payload = from_json(value.get(name)?, &ty)?;
            Some(Some(Box::new(payload)))
        }
        None if value == name => Some(None),
        None => None,
    }
}
