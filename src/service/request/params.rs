//! Arguments are declared once. The declaration gives the schema, the coercion and the limits.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use strum::VariantNames;

use crate::{
    config,
    error::{Error, Result},
    text,
};

pub enum Form {
    /// At most this many bytes.
    Text(usize),
    /// Becomes the value of another program's option, so it cannot start with `-`.
    Word,
    Number(u32, u32),
    Switch,
    /// A switch that may also be spelled like `WB_PUBLISH`.
    Destination,
    OneOf(&'static [&'static str]),
    /// At most this many strings, each of at most this many bytes.
    List(usize, usize),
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

        impl $crate::service::request::params::Request for $name {
            const CASE: $crate::service::request::params::Case = $crate::service::request::params::Case::$case;
            const PARAMS: &[$crate::service::request::params::Param] = &[$($crate::service::request::params::Param {
                name: $crate::service::request::params::unraw(stringify!($field)),
                doc: concat!($($doc),*),
                form: $form,
                required: !stringify!($($required)?).is_empty(),
            },)*];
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
            Form::Switch | Form::Destination => json!({"type": "boolean"}),
            Form::OneOf(names) => json!({"type": "string", "enum": names}),
            Form::List(..) => json!({"type": "array", "items": {"type": "string"}}),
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
        Ok(Some(coerced).filter(|value| !is_blank(value)))
    }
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
                let items = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
                let items =
                    items.iter().filter(|item| !is_blank(item)).map(|item| as_text(item, max));
                items.collect::<Option<Vec<_>>>().filter(|items| items.len() <= most)?.into()
            }
        })
    }

    pub fn describe(&self) -> String {
        let size = |bytes: usize| match bytes {
            ..1024 => format!("{bytes} bytes"),
            1024..1_048_576 => format!("{} KiB", bytes >> 10),
            _ => format!("{} MiB", bytes >> 20),
        };
        match *self {
            Self::Text(max) => format!("text of up to {}, with no NUL", size(max)),
            Self::Word => "a name of up to 200 bytes that does not start with `-`".into(),
            Self::Number(min, max) => format!("a whole number from {min} to {max}"),
            Self::Switch | Self::Destination => "`true` or `false`".into(),
            Self::OneOf(names) => format!("one of `{}`", names.join("`, `")),
            Self::List(most, max) => format!("up to {most} strings of up to {} each", size(max)),
        }
    }
}
