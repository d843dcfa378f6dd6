//! What the records are and how they may change. No I/O and no clock.

pub mod admission;
pub mod area;
pub mod attention;
pub mod budget;
pub mod comparison;
pub mod delivery;
pub mod evidence;
pub mod finding;
pub mod history;
pub mod job;
pub mod limit;
pub mod overrides;
pub mod placement;
pub mod plan;
pub mod plan_text;
pub mod project;
pub mod proof;
pub mod proposal;
pub mod publication;
pub mod recheck;
pub mod review;
pub mod run;
pub mod steering;
pub mod tampering;
pub mod task;
pub mod test_commands;
pub mod test_files;
pub mod test_results;
pub mod test_scripts;
pub mod workplan;

/// Declares an enum whose variants go by one snake_case name in JSON, SQL and messages.
macro_rules! named_enum {
    ($(#[$meta:meta])* $vis:vis enum $name:ident { $($body:tt)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::VariantNames)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        $vis enum $name { $($body)* }
    };
}
pub(crate) use named_enum;

/// The same for an enum that is stored, where a later version may have added variants.
///
/// Those deserialize as `Unknown`. A caller cannot name it: `VARIANTS` and `FromStr` leave it out.
macro_rules! stored_enum {
    (
        $(#[$meta:meta])*
        $vis:vis enum $name:ident { $($(#[$doc:meta])* $variant:ident),* $(,)? }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize, strum::Display)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        $vis enum $name { $($(#[$doc])* $variant,)* #[serde(other)] Unknown }

        impl strum::VariantNames for $name {
            const VARIANTS: &[&str] = {
                #[derive(strum::VariantNames)]
                #[strum(serialize_all = "snake_case")]
                #[expect(dead_code, reason = "only its names are used")]
                enum Known { $($variant),* }
                <Known as strum::VariantNames>::VARIANTS
            };
        }

        impl std::str::FromStr for $name {
            type Err = strum::ParseError;

            fn from_str(name: &str) -> std::result::Result<Self, Self::Err> {
                let mut known = [$(Self::$variant),*].into_iter();
                known.find(|variant| variant.to_string() == name).ok_or(Self::Err::VariantNotFound)
            }
        }
    };
}
pub(crate) use stored_enum;
