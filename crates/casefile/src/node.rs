//! A TOML value that knows its line. Keys and names are read in any letter case.

use std::collections::BTreeMap;

use faultline_record::UnknownName;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// A line, and what is wrong there.
pub type Fault = (usize, String);
pub type Result<T> = std::result::Result<T, Fault>;

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Text(String),
    Integer(i64),
    Number(f64),
    Flag(bool),
    List(Vec<Node>),
    Table(Vec<(String, Node)>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Node {
    pub line: usize,
    pub value: Value,
}

/// `Layer-Norm` is `layer_norm`.
pub fn fold(name: &str) -> String {
    name.trim().to_lowercase().replace('-', "_")
}

impl Node {
    pub fn parse(text: &str) -> Result<Self> {
        let starts: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
        let line = |offset: usize| starts.partition_point(|&newline| newline < offset) + 1;
        let table = DeTable::parse(text).map_err(|error| {
            (
                error.span().map_or(1, |span| line(span.start)),
                format!("this is not valid TOML: {}", error.message().trim().replace('\n', "; ")),
            )
        })?;
        Self::convert(&Spanned::new(0..0, DeValue::Table(table.into_inner())), &line)
    }

    fn convert(value: &Spanned<DeValue<'_>>, line_of: &impl Fn(usize) -> usize) -> Result<Self> {
        let line = line_of(value.span().start);
        let too_large = |_| (line, "the number is too large".to_owned());
        let value = match value.get_ref() {
            DeValue::String(text) => Value::Text(text.to_string()),
            DeValue::Integer(number) => Value::Integer(
                i64::from_str_radix(number.as_str(), number.radix()).map_err(|_| ()).map_err(too_large)?,
            ),
            DeValue::Float(number) => {
                Value::Number(number.as_str().parse().map_err(|_| ()).map_err(too_large)?)
            }
            DeValue::Boolean(flag) => Value::Flag(*flag),
            DeValue::Datetime(time) => Value::Text(time.to_string()),
            DeValue::Array(items) => {
                Value::List(items.iter().map(|item| Self::convert(item, line_of)).collect::<Result<_>>()?)
            }
            DeValue::Table(table) => Value::Table(
                table
                    .iter()
                    .map(|(key, item)| Ok((key.get_ref().to_string(), Self::convert(item, line_of)?)))
                    .collect::<Result<_>>()?,
            ),
        };
        Ok(Self { line, value })
    }

    pub fn fail<T>(&self, why: impl ToString) -> Result<T> {
        Err((self.line, why.to_string()))
    }

    pub fn entries(&self) -> Result<&[(String, Self)]> {
        if let Value::Table(entries) = &self.value {
            Ok(entries)
        } else {
            self.fail("a table belongs here, as in { key = \"value\" }")
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().ok()?.iter().find(|(own, _)| fold(own) == key).map(|(_, node)| node)
    }

    pub fn need(&self, key: &str) -> Result<&Self> {
        self.get(key).ok_or_else(|| (self.line, format!("`{key}` is missing here")))
    }

    /// Refuses any other key, and one that is there twice.
    pub fn only(&self, keys: &[&str]) -> Result<&Self> {
        let entries = self.entries()?;
        for (at, (key, node)) in entries.iter().enumerate() {
            if !keys.contains(&&*fold(key)) {
                return node.fail(format!(
                    "{}. This takes only {}",
                    UnknownName::new("key", key, keys),
                    keys.join(", ")
                ));
            }
            if entries[..at].iter().any(|(earlier, _)| fold(earlier) == fold(key)) {
                return node.fail(format!("`{key}` is given twice"));
            }
        }
        Ok(self)
    }

    /// The items of a list. Any other value is a list of one.
    pub fn items(&self) -> &[Self] {
        if let Value::List(items) = &self.value { items } else { std::slice::from_ref(self) }
    }

    /// Reads each item under `key`; none if it is absent.
    pub fn each<T>(&self, key: &str, read: impl FnMut(&Self) -> Result<T>) -> Result<Vec<T>> {
        self.get(key).map_or(&[][..], Self::items).iter().map(read).collect()
    }

    pub fn maybe<T>(&self, key: &str, read: impl FnOnce(&Self) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    pub fn text(&self) -> Result<String> {
        if let Value::Text(text) = &self.value {
            Ok(text.clone())
        } else {
            self.fail("text in quotes belongs here")
        }
    }

    pub fn flag(&self) -> Result<bool> {
        if let Value::Flag(flag) = self.value { Ok(flag) } else { self.fail("true or false belongs here") }
    }

    pub fn number(&self) -> Result<f64> {
        match self.value {
            Value::Integer(number) => Ok(number as f64),
            Value::Number(number) if number.is_finite() => Ok(number),
            _ => self.fail("a finite number belongs here"),
        }
    }

    pub fn size(&self) -> Result<usize> {
        match self.value {
            Value::Integer(number) if number as u64 > crate::limits::ELEMENTS && number > 0 => {
                self.fail(format!("{number} is past the limit of 2^32"))
            }
            Value::Integer(number @ 0..) => Ok(number as usize),
            _ => self.fail("a whole number from 0 up belongs here"),
        }
    }

    pub fn sizes(&self) -> Result<Vec<usize>> {
        self.items().iter().map(Self::size).collect()
    }

    /// The choice that this names.
    pub fn choice<T: Clone>(&self, what: &str, choices: &[(&str, T)]) -> Result<T> {
        let name = self.text()?;
        let found = choices.iter().find(|(own, _)| fold(own) == fold(&name));
        found.map(|(_, choice)| choice.clone()).ok_or_else(|| {
            (self.line, UnknownName::new(what, &name, choices.iter().map(|(name, _)| name)).to_string())
        })
    }

    /// With each `"$name"` replaced by that variable.
    pub fn substitute(&self, variables: &BTreeMap<String, Self>) -> Result<Self> {
        let value = match &self.value {
            Value::Text(text) if text.starts_with('$') => match variables.get(&fold(&text[1..])) {
                Some(variable) => return Ok(variable.clone()),
                None if variables.keys().all(|name| name == "dtype") => {
                    return self.fail(format!("there is no variable `{text}`; give it a value under `vars`"));
                }
                None => return self.fail(UnknownName::new("variable", &text[1..], variables.keys())),
            },
            Value::List(items) => {
                Value::List(items.iter().map(|item| item.substitute(variables)).collect::<Result<_>>()?)
            }
            Value::Table(entries) => Value::Table(
                entries
                    .iter()
                    .map(|(key, item)| Ok((key.clone(), item.substitute(variables)?)))
                    .collect::<Result<_>>()?,
            ),
            other => other.clone(),
        };
        Ok(Self { line: self.line, value })
    }

    /// How many values it holds, itself included.
    pub fn weight(&self) -> usize {
        1 + match &self.value {
            Value::List(items) => items.iter().map(Self::weight).sum(),
            Value::Table(entries) => entries.iter().map(|(_, item)| item.weight()).sum(),
            _ => 0,
        }
    }

    pub fn json(&self) -> Result<serde_json::Value> {
        Ok(match &self.value {
            Value::Text(text) => fold(text).into(),
            Value::Integer(number) => (*number).into(),
            Value::Flag(flag) => (*flag).into(),
            Value::List(items) => items.iter().map(Self::json).collect::<Result<_>>()?,
            _ => self.number()?.into(),
        })
    }
}
