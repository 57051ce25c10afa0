//! Avro schemas, and the Hive types that they stand for.

use std::collections::HashMap;

use serde_json::{Value, json};
use skep_types::{Column, HiveType};

use crate::{Error, Result};

/// Named types are copied to where they are used, so a short text can stand for a huge schema.
const MOST_NODES: usize = 100_000;
const MAX_DEPTH: usize = 100;

#[derive(Clone, Debug)]
pub(super) struct Schema {
    pub kind: Kind,
    /// Its `logicalType`, or nothing.
    pub logical: String,
    pub ty: HiveType,
}

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Null,
    Boolean,
    /// `int` and `long`, which are stored alike.
    Integer,
    Float,
    Double,
    /// `bytes` and `string`.
    Bytes,
    Fixed(usize),
    Enum(Vec<String>),
    Array(Box<Schema>),
    Map(Box<Schema>),
    Record(Vec<Field>),
    Union(Vec<Schema>),
}

#[derive(Clone, Debug)]
pub(super) struct Field {
    pub name: String,
    pub aliases: Vec<String>,
    pub doc: Option<String>,
    pub default: Option<Value>,
    pub schema: Schema,
}

impl Schema {
    /// The schema of a table or file, which must be that of a record.
    pub fn parse(text: &[u8]) -> Result<Self> {
        let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
        let json: Value = serde_json::from_slice(text).map_err(Error::data)?;
        let schema = Parser::default().schema(&json, "", 0)?;
        match schema.kind {
            Kind::Record(_) => Ok(schema),
            _ => Err(Error::data("it does not describe a record")),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null)
    }

    /// Itself, or if it is a union, its branches other than null.
    pub fn choices(&self) -> Vec<&Self> {
        match &self.kind {
            Kind::Union(branches) => branches.iter().filter(|branch| !branch.is_null()).collect(),
            _ => vec![self],
        }
    }

    /// The fields of a record, which may be nullable.
    pub fn fields(&self) -> &[Field] {
        match self.choices()[..] {
            [Self { kind: Kind::Record(fields), .. }] => fields,
            _ => &[],
        }
    }

    /// The items of an array or the values of a map, which may be nullable.
    pub fn items(&self) -> Option<&Self> {
        match self.choices()[..] {
            [Self { kind: Kind::Array(items) | Kind::Map(items), .. }] => Some(items),
            _ => None,
        }
    }
}

#[derive(Default)]
struct Parser<'a> {
    /// By full name, each with its namespace and whether it is being parsed.
    named: HashMap<String, (&'a Value, String, bool)>,
    nodes: usize,
}

impl<'a> Parser<'a> {
    fn schema(&mut self, json: &'a Value, space: &str, depth: usize) -> Result<Schema> {
        self.nodes += 1;
        if self.nodes > MOST_NODES || depth > MAX_DEPTH {
            let limits = format!("{MOST_NODES} types or {MAX_DEPTH} levels");
            return Err(Error::Data(format!("it has more than {limits}")));
        }
        let name = match (json, &json["type"]) {
            (Value::Array(branches), _) => return self.union(branches, space, depth),
            (Value::String(name), _) | (_, Value::String(name)) => name.as_str(),
            (_, Value::Null) => return Err(Error::Data(format!("{json} is not a type"))),
            (_, inner) => return self.schema(inner, space, depth + 1),
        };
        let logical = json["logicalType"].as_str().unwrap_or_default().to_ascii_lowercase();
        let (kind, ty) = match name {
            "null" => (Kind::Null, HiveType::Void),
            "boolean" => (Kind::Boolean, HiveType::Boolean),
            "int" => (Kind::Integer, HiveType::Int),
            "long" => (Kind::Integer, HiveType::BigInt),
            "float" => (Kind::Float, HiveType::Float),
            "double" => (Kind::Double, HiveType::Double),
            "bytes" => (Kind::Bytes, HiveType::Binary),
            "string" => (Kind::Bytes, HiveType::String),
            "array" => {
                let items = self.schema(&json["items"], space, depth + 1)?;
                let ty = HiveType::array(items.ty.clone());
                (Kind::Array(Box::new(items)), ty)
            }
            "map" => {
                let values = self.schema(&json["values"], space, depth + 1)?;
                let ty = HiveType::map(HiveType::String, values.ty.clone());
                (Kind::Map(Box::new(values)), ty)
            }
            "record" | "error" | "enum" | "fixed" if json.is_object() => {
                self.define(name, json, space, depth)?
            }
            _ => return self.refer(name, space, depth),
        };
        Ok(Schema { kind, ty: logical_type(ty, &logical, json)?, logical })
    }

    fn union(&mut self, branches: &'a [Value], space: &str, depth: usize) -> Result<Schema> {
        let branches = branches.iter().map(|branch| self.schema(branch, space, depth + 1));
        let branches = branches.collect::<Result<Vec<_>>>()?;
        if branches.len() > 127 || branches.iter().any(|b| matches!(b.kind, Kind::Union(_))) {
            return Err(Error::data("a union holds another, or more than 127 types"));
        }
        let types = branches.iter().filter(|branch| !branch.is_null());
        let mut types: Vec<_> = types.map(|branch| branch.ty.clone()).collect();
        let ty = match types.len() {
            0 | 1 => types.pop().unwrap_or(HiveType::Void),
            _ => HiveType::Union(types),
        };
        Ok(Schema { kind: Kind::Union(branches), logical: String::new(), ty })
    }

    fn refer(&mut self, name: &str, space: &str, depth: usize) -> Result<Schema> {
        match self
            .named
            .get(&format!("{space}.{name}"))
            .or_else(|| self.named.get(name).or_else(|| self.named.get(&format!(".{name}"))))
        {
            None => Err(Error::Data(format!("the type \"{name}\" is not defined"))),
            Some((_, _, true)) => Err(Error::Data(format!("the record \"{name}\" holds itself"))),
            Some((json, space, false)) => {
                let (json, space) = (*json, space.clone());
                self.schema(json, &space, depth)
            }
        }
    }

    fn define(
        &mut self,
        kind: &str,
        json: &'a Value,
        space: &str,
        depth: usize,
    ) -> Result<(Kind, HiveType)> {
        let lacks =
            |what: &str| Error::Data(format!("a type of the kind {kind} has no \"{what}\""));
        let name = json["name"].as_str().ok_or_else(|| lacks("name"))?;
        let own_space = json["namespace"].as_str().unwrap_or(space);
        let (space, name) = name.rsplit_once('.').unwrap_or((own_space, name));
        let key = format!("{space}.{name}");
        self.named.insert(key.clone(), (json, space.into(), true));
        let defined = match kind {
            "fixed" => {
                let size = number(&json["size"]).ok_or_else(|| lacks("size"))?;
                (Kind::Fixed(size as usize), HiveType::Binary)
            }
            "enum" => (Kind::Enum(strings(&json["symbols"])), HiveType::String),
            _ => {
                let fields = json["fields"].as_array().ok_or_else(|| lacks("fields"))?;
                let fields = fields.iter().map(|field| self.field(field, space, depth));
                let fields = fields.collect::<Result<Vec<_>>>()?;
                let column = |f: &Field| Column::new(f.name.to_lowercase(), f.schema.ty.clone());
                let ty = HiveType::Struct(fields.iter().map(column).collect());
                (Kind::Record(fields), ty)
            }
        };
        self.named.insert(key, (json, space.into(), false));
        Ok(defined)
    }

    fn field(&mut self, json: &'a Value, space: &str, depth: usize) -> Result<Field> {
        let name = json["name"].as_str().ok_or_else(|| Error::data("a field has no \"name\""))?;
        if json["type"].is_null() {
            return Err(Error::Data(format!("the field \"{name}\" has no \"type\"")));
        }
        Ok(Field {
            name: name.into(),
            aliases: strings(&json["aliases"]),
            doc: json["doc"].as_str().map(Into::into),
            default: json.get("default").cloned(),
            schema: self.schema(&json["type"], space, depth + 1)?,
        })
    }
}

fn strings(json: &Value) -> Vec<String> {
    json.as_array().into_iter().flatten().filter_map(Value::as_str).map(Into::into).collect()
}

/// Old versions of Hive put numbers in quotes.
fn number(json: &Value) -> Option<u64> {
    json.as_u64().or_else(|| json.as_str()?.parse().ok())
}

fn logical_type(plain: HiveType, logical: &str, json: &Value) -> Result<HiveType> {
    let property = |name: &str| number(&json[name]).unwrap_or(0);
    Ok(match (&plain, logical) {
        (HiveType::Int, "date") => HiveType::Date,
        (HiveType::BigInt, _) if super::time::unit(logical).is_some() => HiveType::Timestamp,
        (HiveType::Binary, "decimal") => {
            HiveType::decimal(property("precision"), property("scale"))?
        }
        (HiveType::String, "char") => HiveType::char(property("maxLength"))?,
        (HiveType::String, "varchar") => HiveType::varchar(property("maxLength"))?,
        _ => plain,
    })
}

/// The schema that Hive gives a table of these columns, in which everything is nullable.
pub(super) fn describe(columns: &[Column]) -> Result<String> {
    Ok(record(columns, &mut 0)?.to_string())
}

fn record(columns: &[Column], records: &mut usize) -> Result<Value> {
    let name = format!("record_{records}");
    *records += 1;
    let fields = columns.iter().map(|Column { name, ty }| {
        let allowed = |c: char| c.is_alphanumeric() || c == '_';
        if name.starts_with(|c: char| c.is_ascii_digit()) || !name.chars().all(allowed) {
            return Err(Error::Definition(format!("Avro does not allow the name `{name}`")));
        }
        Ok(json!({"name": name, "type": nullable(ty, records)?, "default": null}))
    });
    Ok(json!({"type": "record", "name": name, "fields": fields.collect::<Result<Vec<_>>>()?}))
}

fn nullable(ty: &HiveType, records: &mut usize) -> Result<Value> {
    let choices = match ty {
        HiveType::Void => return Ok(json!("null")),
        HiveType::Union(choices) => choices.as_slice(),
        _ => std::slice::from_ref(ty),
    };
    let mut branches = vec![json!("null")];
    for choice in choices {
        let branch = required(choice, records)?;
        let kind = |json: &Value| json.get("name").or(json.get("type")).unwrap_or(json).clone();
        if branches.iter().any(|other| kind(other) == kind(&branch)) {
            return Err(Error::Definition(format!("Avro cannot tell the choices of {ty} apart")));
        }
        branches.push(branch);
    }
    Ok(branches.into())
}

fn required(ty: &HiveType, records: &mut usize) -> Result<Value> {
    let text = |logical: &str, length: u16| json!({"type": "string", "logicalType": logical, "maxLength": length});
    Ok(match ty {
        HiveType::Boolean => json!("boolean"),
        HiveType::TinyInt | HiveType::SmallInt | HiveType::Int => json!("int"),
        HiveType::BigInt => json!("long"),
        HiveType::Float => json!("float"),
        HiveType::Double => json!("double"),
        HiveType::String => json!("string"),
        HiveType::Binary => json!("bytes"),
        HiveType::Varchar(length) => text("varchar", *length),
        HiveType::Char(length) => text("char", (*length).into()),
        HiveType::Decimal { precision, scale } => json!({
            "type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale
        }),
        HiveType::Date => json!({"type": "int", "logicalType": "date"}),
        HiveType::Timestamp => json!({"type": "long", "logicalType": "timestamp-millis"}),
        HiveType::Array(item) => json!({"type": "array", "items": nullable(item, records)?}),
        HiveType::Map(key, value) if **key == HiveType::String => {
            json!({"type": "map", "values": nullable(value, records)?})
        }
        HiveType::Struct(members) => record(members, records)?,
        _ => return Err(Error::Definition(format!("Avro cannot hold the type {ty}"))),
    })
}
