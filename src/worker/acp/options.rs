//! Choosing the model and the effort among those that an agent offers for a session.

use serde_json::{Value, json};

use crate::json::{items, string};

/// A request that changes a setting of the session.
pub struct Change {
    pub method: &'static str,
    pub params: Value,
}

/// One setting, as the reply that opened the session describes it.
pub struct Setting<'a> {
    /// Absent for the older list of models, which has a method of its own.
    id: Option<&'a Value>,
    current: &'a str,
    /// Each a value and its name.
    choices: Vec<(&'a str, &'a str)>,
}

impl<'a> Setting<'a> {
    pub fn model(opened: &'a Value) -> Option<Self> {
        Self::in_category(opened, "model").or_else(|| {
            let choice = |model: &'a Value| (string(&model["modelId"]), string(&model["name"]));
            let choices = items(&opened["models"]["availableModels"]).map(choice).collect();
            Some(Self { id: None, current: opened["models"]["currentModelId"].as_str()?, choices })
        })
    }

    pub fn effort(opened: &'a Value) -> Option<Self> {
        Self::in_category(opened, "thought_level")
    }

    fn in_category(opened: &'a Value, category: &str) -> Option<Self> {
        let option = items(&opened["configOptions"]).find(|it| it["category"] == category)?;
        let grouped = items(&option["options"]).flat_map(|group| items(&group["options"]));
        let choices = items(&option["options"])
            .chain(grouped)
            .filter_map(|choice| Some((choice["value"].as_str()?, string(&choice["name"]))));
        Some(Self {
            id: Some(&option["id"]),
            current: string(&option["currentValue"]),
            choices: choices.collect(),
        })
    }

    /// Some agents have a private code as the value, and the model's id as its name.
    pub fn current_name(&self) -> &'a str {
        let is_private = self.current.starts_with(['$', '_']) || self.current.contains('(');
        match self.choices.iter().find(|(value, _)| *value == self.current) {
            Some((_, name)) if is_private => name,
            _ => self.current,
        }
    }

    pub fn offers(&self, wanted: &str) -> bool {
        self.choices.iter().any(|(value, _)| *value == wanted)
    }

    /// `None` if it is so already. The agent may know more values than it lists.
    pub fn change_to(&self, wanted: &str, session: &str) -> Option<Change> {
        let by_name = self.choices.iter().find(|(_, name)| *name == wanted && !self.offers(wanted));
        let value = by_name.map_or(wanted, |(value, _)| value);
        if value == self.current {
            return None;
        }
        Some(match self.id {
            Some(id) => Change {
                method: "session/set_config_option",
                params: json!({"sessionId": session, "configId": id, "value": value}),
            },
            None => Change {
                method: "session/set_model",
                params: json!({"sessionId": session, "modelId": value}),
            },
        })
    }
}
