//! Reading `machineFunctionInfo`, with llc's phrases at llc's columns.

use std::collections::{BTreeMap, HashSet};

use gfxlink_abi::metadata::{Node, Value as Yaml, parse_unsigned};
use gfxlink_abi::problem::Problem;

use super::fields::{ARGUMENT_INFO, Field, Sort, fields};
use super::register::{Class, Register};
use super::{Abi, Argument, Function, Location, Options, Value, ir, warnings};
use crate::{Outcome, yaml};

/// The functions of a MIR file, each with its given arguments laid over its defaults.
pub fn read(text: &str, options: &Options) -> Outcome<Vec<Function>> {
    Outcome::of(|problems| {
        let documents = yaml::parse_documents(text).map_err(|problem| vec![problem])?;
        let definitions = documents.first().and_then(Node::text).map(ir::definitions);
        let documents = documents.iter().skip(usize::from(definitions.is_some()));
        let mut reader = Reader { text, abi: options.abi, problems };
        let (mut functions, mut names) = (Vec::new(), HashSet::new());
        for document in documents.filter(|document| document.value != Yaml::Null) {
            let Some(name) = reader.name(document) else { continue };
            let definition = definitions.as_ref().map(|definitions| definitions.get(name).copied());
            if let Some(None) = definition {
                let message = format!("function '{name}' isn't defined in the provided LLVM IR");
                reader.problems.push(Problem::error(document.at, message));
            }
            if !names.insert(name) {
                let message = format!("redefinition of machine function '{name}'");
                reader.problems.push(Problem::error(document.at, message));
            }
            let mut definition = definition.flatten().unwrap_or_default();
            definition.processor = definition.processor.or(options.processor);
            let mut function = Function::new(name, options.abi);
            function.arguments = definition.defaults(options.abi);
            if let Some(info) = document.get("machineFunctionInfo") {
                reader.info(info, &mut function);
            }
            reader.problems.extend(warnings::find(&function, definition.processor));
            functions.push(function);
        }
        if functions.is_empty() && definitions.is_none() && problems.is_empty() {
            return Err(vec![Problem::error(0, "there is no machine function here")]);
        }
        Ok(functions)
    })
}

/// An optional key may say that it has no value.
fn is_given(value: &Node) -> bool {
    value.text() != Some("<none>")
}

struct Reader<'r> {
    text: &'r str,
    abi: Abi,
    problems: &'r mut Vec<Problem>,
}

impl Reader<'_> {
    /// llc points at the first token inside a bracket, or after an empty value.
    fn error(&self, node: &Node, message: &str) -> Problem {
        let rest = self.text.get(node.at..).unwrap_or_default();
        let rest = if node.text().is_some() {
            rest
        } else {
            rest.strip_prefix(['{', '[', ':']).unwrap_or(rest)
        };
        Problem::error(self.text.len() - rest.trim_start().len(), message)
    }

    fn keep<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.problems.push(problem)).ok()
    }

    /// A map's entries by key. Nothing counts as an empty map.
    fn entries<'n>(&mut self, map: &'n Node<'n>) -> Vec<(&'n str, &'n Node<'n>, &'n Node<'n>)> {
        if !matches!(map.value, Yaml::Map(_) | Yaml::Null) {
            self.problems.push(self.error(map, "not a mapping"));
        }
        let (mut entries, mut seen) = (Vec::new(), HashSet::new());
        for (key, value) in map.entries() {
            match key.text() {
                Some(text) if seen.insert(text) => entries.push((text, key, value)),
                Some(text) => {
                    self.problems.push(self.error(key, &format!("duplicated mapping key '{text}'")))
                }
                None => self.problems.push(self.error(key, "Map key must be a scalar")),
            }
        }
        entries
    }

    fn name<'n>(&mut self, document: &'n Node<'n>) -> Option<&'n str> {
        self.entries(document);
        let name = document.get("name").and_then(Node::text);
        self.keep(name.ok_or_else(|| self.error(document, "missing required key 'name'")))
    }

    fn info(&mut self, info: &Node, function: &mut Function) {
        for (name, key, value) in self.entries(info) {
            if name == ARGUMENT_INFO {
                if is_given(value) {
                    self.arguments(value, &mut function.arguments);
                }
                continue;
            }
            let checked = match fields(self.abi).find(|field| field.key == name) {
                Some(field) => self.field(&field, value),
                None => Ok(value.to_static()),
            };
            function.fields.extend(self.keep(checked).map(|value| (key.to_static(), value)));
        }
    }

    fn field(&self, field: &Field, value: &Node) -> Result<Node<'static>, Problem> {
        let text = match field.sort {
            Sort::PowerOfTwo if !self.wide(value)?.is_power_of_two() => {
                return Err(self.error(value, "must be a power of two"));
            }
            Sort::Wide | Sort::PowerOfTwo => self.wide(value)?.to_string(),
            Sort::Number => self.number(value)?.to_string(),
            Sort::Flag => {
                value.truth().ok_or_else(|| self.error(value, "invalid boolean"))?.to_string()
            }
            Sort::Register(class) if value.text() != field.default => {
                self.register(value, Some(class))?.to_string()
            }
            Sort::AnyRegister if value.text() != field.default => {
                self.register(value, None)?.to_string()
            }
            Sort::Registers if !matches!(value.value, Yaml::List(_) | Yaml::Null) => {
                return Err(self.error(value, "not a sequence"));
            }
            Sort::Registers => {
                value.items().iter().try_for_each(|item| self.register(item, None).map(drop))?;
                return Ok(value.to_static());
            }
            _ => return Ok(value.to_static()),
        };
        Ok(Yaml::Untyped(text.into()).into())
    }

    fn arguments(&mut self, map: &Node, arguments: &mut BTreeMap<Argument, Value>) {
        for (name, key, value) in self.entries(map) {
            let Some(argument) = Argument::named(name, self.abi) else {
                self.problems.push(self.error(key, &format!("unknown key '{name}'")));
                continue;
            };
            if is_given(value) {
                let value = self.value(argument, key, value);
                arguments.extend(self.keep(value).map(|value| (argument, value)));
            }
        }
    }

    fn value(&mut self, argument: Argument, key: &Node, map: &Node) -> Result<Value, Problem> {
        const NO_LOCATION: &str = "missing required key 'reg' or 'offset'";
        if !matches!(map.value, Yaml::Map(_)) {
            self.problems.push(self.error(map, "not a mapping"));
            return Err(self.error(map, NO_LOCATION));
        }
        let location_key = if map.get("reg").is_some() { "reg" } else { "offset" };
        let entries = self.entries(map);
        if entries.len() < map.entries().len() {
            return Err(self.problems.pop().expect("a problem for each entry that is left out"));
        }
        let stray = entries.into_iter().find(|(name, ..)| ![location_key, "mask"].contains(name));
        let location = map.get(location_key).ok_or_else(|| self.error(map, NO_LOCATION))?;
        let offset = (location_key == "offset").then(|| self.number(location)).transpose()?;
        let mask = map.get("mask").filter(|mask| is_given(mask));
        let mask = mask.map(|mask| self.number(mask)).transpose()?;
        if let Some((name, key, _)) = stray {
            return Err(self.error(key, &format!("unknown key '{name}'")));
        }
        let is_preload = argument == Argument::FirstPreload;
        let location = match offset {
            Some(_) if is_preload => {
                let message = "firstKernArgPreloadReg must be a register, not a stack location";
                return Err(self.error(map, message));
            }
            Some(offset) => Location::Stack(offset),
            None => Location::Register(self.register(location, Some(argument.class()))?),
        };
        let mask = mask.filter(|&mask| mask != u32::MAX && !is_preload);
        Ok(Value { location, mask, at: Some(key.at) })
    }

    fn wide(&self, node: &Node) -> Result<u64, Problem> {
        node.text().and_then(parse_unsigned).ok_or_else(|| self.error(node, "invalid number"))
    }

    fn number(&self, node: &Node) -> Result<u32, Problem> {
        u32::try_from(self.wide(node)?).map_err(|_| self.error(node, "out of range number"))
    }

    fn register(&self, node: &Node, class: Option<Class>) -> Result<Register, Problem> {
        let text = node.text().ok_or_else(|| self.error(node, "unexpected scalar"))?;
        // llc steps over a single quote, but not over a double one.
        let start = node.at + usize::from(self.text.as_bytes().get(node.at) == Some(&b'\''));
        let error =
            |rest: &str, message: &str| Problem::error(start + text.len() - rest.len(), message);
        let token = text.trim_start();
        let rest =
            token.strip_prefix('$').ok_or_else(|| error(token, "expected a named register"))?;
        let after =
            rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_-$".contains(c));
        let name = &rest[..rest.len() - after.len()];
        let register = Register::named(name);
        let register =
            register.ok_or_else(|| error(token, &format!("unknown register name '{name}'")))?;
        if !after.trim().is_empty() {
            return Err(error(
                after.trim_start(),
                "expected end of string after the register reference",
            ));
        }
        if class.is_some_and(|class| !class.contains(&register, self.abi)) {
            return Err(error("", "incorrect register class for field"));
        }
        Ok(register)
    }
}
