//! What the records are and how they may change. No I/O and no clock.

pub mod admission;
pub mod delivery;
pub mod evidence;
pub mod job;
pub mod plan;
pub mod publication;
pub mod review;
pub mod run;
pub mod tampering;
pub mod task;
pub mod workplan;

/// Declares an enum whose variants go by one snake_case name in JSON, SQL and messages.
macro_rules! named_enum {
    ($(#[$meta:meta])* $vis:vis enum $name:ident { $($body:tt)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::VariantNames)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        $vis enum $name { $($body)* }
    };
}
pub(crate) use named_enum;
