//! Arguments are declared once. The declaration gives the schema, the coercion and the limits.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use strum::VariantNames;

use crate::{
    config,
    error::{Error, Result},
    text, worker,
};

pub enum Form {
    /// At most this many bytes.
    Text(usize),
    /// Becomes the value of another program's option, so it cannot start with `-`.
    Word,
    Number(u32, u32),
    /// US dollars.
    Amount,
    /// A name that the service looks up, since the user may have added it.
    Worker,
    Switch,
    /// A switch that may also be spelled like `WB_PUBLISH`.
    Destination,
    OneOf(&'static [&'static str]),
    /// At most this many strings, each of at most this many bytes.
    List(usize, usize),
    /// One with these fields. They are left to the description, since hosts pay for every byte.
    Object(&'static [Param]),
    /// At most this many with these fields. A string stands for one with only the first.
    Objects(usize, &'static [Param]),
}

pub struct Param {
    /// In snake_case.
    pub name: &'static str,
    pub doc: &'static str,
    pub form: Form,
    pub required: bool,
}

/// The spelling that a tool shows. It accepts both.
#[derive(Clone, Copy, PartialEq)]
pub enum Case {
    Camel,
    Snake,
}

impl Case {
    pub fn spell(self, name: &str) -> String {
        let mut words = name.split('_').map(String::from);
        let first = words.next().unwrap_or_default();
        words.fold(first, |name, word| match self {
            Self::Snake => format!("{name}_{word}"),
            Self::Camel => format!("{name}{}{}", word[..1].to_uppercase(), &word[1..]),
        })
    }
}

pub trait Request: Serialize + DeserializeOwned {
    const CASE: Case;
    const PARAMS: &[Param];

    /// A flat schema. Limits are in the descriptions too, because Codex drops the keywords.
    fn schema() -> Map<String, Value> {
        let name = |param: &Param| Self::CASE.spell(param.name);
        let properties: Map<_, _> =
            Self::PARAMS.iter().map(|param| (name(param), param.schema())).collect();
        let required: Vec<_> =
            Self::PARAMS.iter().filter(|param| param.required).map(name).collect();
        let mut schema = Map::from_iter([
            ("type".into(), "object".into()),
            ("properties".into(), properties.into()),
        ]);
        if !required.is_empty() {
            schema.insert("required".into(), required.into());
        }
        schema
    }

    fn parse(arguments: Value) -> Result<Self> {
        Ok(serde_json::from_value(normalize(arguments, Self::PARAMS, Self::CASE)?)?)
    }

    /// Holds a request that was built in code to the same limits, and drops what is blank.
    /// `name_of` turns the name of a field into what the caller knows it as.
    fn validated(self, name_of: impl Fn(&str) -> String) -> Result<Self> {
        let mut fields = serde_json::to_value(self)?;
        for param in Self::PARAMS {
            let name = name_of(param.name);
            fields[param.name] = match param.coerce(fields[param.name].take(), &name)? {
                Some(value) => value,
                None if param.required => return Err(missing(&name, &param.form)),
                None => Value::Null,
            };
        }
        Ok(serde_json::from_value(fields)?)
    }
}

/// Declares a request. A field is `name: Type = Form`, with `; required` if it has to be given.
macro_rules! request {
    ($(#[$meta:meta])* $name:ident in $case:ident {
        $($(#[doc = $doc:literal])* $field:ident: $type:ty = $form:expr $(; $required:ident)?,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, serde::Serialize, serde::Deserialize)]
        pub struct $name { $(pub $field: $type,)* }

        impl $crate::service::request::Request for $name {
            const CASE: $crate::service::request::Case = $crate::service::request::Case::$case;
            const PARAMS: &[$crate::service::request::Param] = &[$(
                $crate::service::request::Param {
                    name: $crate::service::request::unraw(stringify!($field)),
                    doc: concat!($($doc),*),
                    form: $form,
                    required: !stringify!($($required)?).is_empty(),
                },
            )*];
        }
    };
}
pub(super) use request;

/// The name of a field that is also a Rust keyword.
pub const fn unraw(name: &str) -> &str {
    if let [b'r', b'#', ..] = name.as_bytes() { name.split_at(2).1 } else { name }
}

fn normalize(arguments: Value, params: &[Param], case: Case) -> Result<Value> {
    let Value::Object(arguments) = arguments else {
        return Err(Error::invalid(
            "the arguments are not a JSON object",
            "Send {\"name\": value}.",
        ));
    };
    let mut clean = Map::new();
    for (given, value) in arguments {
        let spelled =
            |param: &&Param| given == param.name || given == Case::Camel.spell(param.name);
        let Some(param) = params.iter().find(spelled) else {
            let names = params.iter().map(|param| case.spell(param.name));
            return Err(Error::invalid(
                format!("unknown argument `{}`", text::head(&given, 100)),
                format!("Did you mean `{}`?", text::nearest(&given, names).unwrap_or_default()),
            ));
        };
        let Some(value) = param.coerce(value, &given)? else { continue };
        if clean.insert(param.name.into(), value.clone()).is_some_and(|earlier| earlier != value) {
            let message = format!("`{given}` is given in two spellings with different values");
            return Err(Error::invalid(message, "Give it once."));
        }
    }
    if let Some(param) =
        params.iter().find(|param| param.required && !clean.contains_key(param.name))
    {
        return Err(missing(&case.spell(param.name), &param.form));
    }
    Ok(clean.into())
}

pub fn missing(name: &str, form: &Form) -> Error {
    Error::invalid(
        format!("`{name}` is required and cannot be empty"),
        format!("Give {}.", form.describe()),
    )
}

/// The variant that `text` names, for an argument that a face has only as text.
pub fn one_of<T: VariantNames + DeserializeOwned>(name: &str, text: &str) -> Result<Option<T>> {
    let param = Param { name: "", doc: "", form: Form::OneOf(T::VARIANTS), required: false };
    Ok(param.coerce(text.into(), name)?.map(serde_json::from_value).transpose()?)
}

impl Param {
    fn schema(&self) -> Value {
        let mut doc = self.doc.trim().to_owned();
        let mut schema = match self.form {
            Form::Text(_) | Form::Word => json!({"type": "string"}),
            Form::Number(min, max) => {
                doc = format!("{doc} ({min}-{max})");
                json!({"type": "integer"})
            }
            Form::Amount => json!({"type": "number"}),
            Form::Worker => json!({"type": "string", "enum": worker::NAMES}),
            Form::Switch | Form::Destination => json!({"type": "boolean"}),
            Form::OneOf(names) => json!({"type": "string", "enum": names}),
            Form::List(..) => json!({"type": "array", "items": {"type": "string"}}),
            Form::Object(_) => json!({"type": "object", "additionalProperties": true}),
            Form::Objects(_, fields) => {
                let bare = |field: &Param| (field.name, json!({"type": field.schema()["type"]}));
                let properties: Value = fields.iter().map(bare).collect();
                json!({"type": "array", "items": {"type": "object", "properties": properties}})
            }
        };
        if !doc.is_empty() {
            schema["description"] = doc.into();
        }
        schema
    }

    /// `None` means not given: null, blank or an empty list.
    fn coerce(&self, value: Value, name: &str) -> Result<Option<Value>> {
        if is_blank(&value) {
            return Ok(None);
        }
        let coerced = self.form.coerce(&value).ok_or_else(|| {
            let shown = match &value {
                Value::String(text) if text.len() > 100 => format!("text of {} bytes", text.len()),
                Value::Array(items) if items.len() > 5 => format!("this list of {}", items.len()),
                other => text::head(&other.to_string(), 100),
            };
            Error::invalid(
                format!("`{name}` cannot be {shown}"),
                format!("Give {}.", self.form.describe()),
            )
        })?;
        let coerced = match (&self.form, coerced) {
            (Form::Object(fields), object) => nested(object, fields, &format!("`{name}`"))?,
            (Form::Objects(_, fields), Value::Array(objects)) => (1..)
                .zip(objects)
                .map(|(number, object)| nested(object, fields, &format!("`{name}` {number}")))
                .collect::<Result<_>>()?,
            (_, other) => other,
        };
        Ok(Some(coerced).filter(|value| !is_blank(value)))
    }
}

/// An object within the arguments. Its errors say at which `place` it is.
fn nested(object: Value, fields: &[Param], place: &str) -> Result<Value> {
    let object = match object {
        Value::String(text) => json!({fields[0].name: text}),
        other => other,
    };
    normalize(object, fields, Case::Snake)
        .map_err(|error| Error::invalid(format!("in {place}: {}", error.message), error.hint))
}

/// Some hosts send an object or a list as its JSON text.
fn decoded(value: &Value) -> Value {
    let parsed = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    let is_structured = |parsed: &Value| match parsed {
        Value::Array(items) => items.iter().all(|item| item.is_string() || item.is_object()),
        other => other.is_object(),
    };
    parsed.filter(is_structured).unwrap_or_else(|| value.clone())
}

/// One item may stand for the list. Blank ones are left out.
fn items_of(value: &Value) -> impl Iterator<Item = &Value> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter(|item| !is_blank(item))
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        other => other.is_null(),
    }
}

fn as_text(value: &Value, max: usize) -> Option<String> {
    let text = match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        _ => return None,
    };
    (text.len() <= max && !text.contains('\0')).then_some(text)
}

impl Form {
    fn coerce(&self, value: &Value) -> Option<Value> {
        let word = || as_text(value, 200).map(|text| text.trim().to_owned());
        Some(match *self {
            Self::Text(max) => as_text(value, max)?.into(),
            Self::Word => word().filter(|word| config::is_word(word))?.into(),
            Self::Number(min, max) => {
                let number: f64 = word()?.parse().ok()?;
                let fits =
                    number.fract() == 0.0 && (f64::from(min)..=f64::from(max)).contains(&number);
                fits.then_some(number as u32)?.into()
            }
            Self::Amount => {
                let amount: f64 = word()?.trim_start_matches('$').parse().ok()?;
                (amount > 0.0 && amount <= 1e6).then_some(amount)?.into()
            }
            Self::Worker => word()?.to_lowercase().into(),
            Self::Switch => value.as_bool().or_else(|| config::parse_switch(&word()?))?.into(),
            Self::Destination => {
                value.as_bool().or_else(|| config::parse_destination(&word()?))?.into()
            }
            Self::OneOf(names) => {
                let word = word()?;
                (*names.iter().find(|name| name.eq_ignore_ascii_case(&word))?).into()
            }
            Self::List(most, max) => {
                // Some hosts send a list as its JSON text.
                let encoded =
                    value.as_str().and_then(|text| serde_json::from_str::<Vec<String>>(text).ok());
                let value = encoded.map_or_else(|| value.clone(), Value::from);
                let items = items_of(&value).map(|item| as_text(item, max));
                items.collect::<Option<Vec<_>>>().filter(|items| items.len() <= most)?.into()
            }
            Self::Object(_) => Some(decoded(value)).filter(Value::is_object)?,
            Self::Objects(most, _) => {
                let items: Vec<Value> = items_of(&decoded(value)).map(decoded).collect();
                let are_fit = items.iter().all(|item| item.is_object() || item.is_string());
                (are_fit && items.len() <= most).then_some(items)?.into()
            }
        })
    }

    pub fn describe(&self) -> String {
        let size = |bytes: usize| match bytes {
            ..1024 => format!("{bytes} bytes"),
            1024..1_048_576 => format!("{} KiB", bytes >> 10),
            _ => format!("{} MiB", bytes >> 20),
        };
        let names = |fields: &[Param]| {
            fields.iter().map(|field| format!("`{}`", field.name)).collect::<Vec<_>>().join(", ")
        };
        match *self {
            Self::Text(max) => format!("text of up to {}, with no NUL", size(max)),
            Self::Word => "a name of up to 200 bytes that does not start with `-`".into(),
            Self::Number(min, max) => format!("a whole number from {min} to {max}"),
            Self::Amount => "an amount of US dollars above 0, and up to 1000000".into(),
            Self::Worker => "the name of a worker".into(),
            Self::Switch | Self::Destination => "`true` or `false`".into(),
            Self::OneOf(names) => format!("one of `{}`", names.join("`, `")),
            Self::List(most, max) => format!("up to {most} strings of up to {} each", size(max)),
            Self::Object(fields) => format!("an object with {}", names(fields)),
            Self::Objects(most, fields) => format!("up to {most} objects with {}", names(fields)),
        }
    }
}
