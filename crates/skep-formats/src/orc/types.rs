//! Hive's types as the numbered nodes of a file, and back.

use skep_types::{Column, HiveType};

use super::{corrupt, proto};
use crate::{Error, Result};

const MAX_DEPTH: usize = 104;

const SIMPLE_KINDS: [(u32, HiveType); 12] = [
    (0, HiveType::Boolean),
    (1, HiveType::TinyInt),
    (2, HiveType::SmallInt),
    (3, HiveType::Int),
    (4, HiveType::BigInt),
    (5, HiveType::Float),
    (6, HiveType::Double),
    (7, HiveType::String),
    (8, HiveType::Binary),
    (9, HiveType::Timestamp),
    (15, HiveType::Date),
    (18, HiveType::TimestampLocalTz),
];
const LIST: u32 = 10;
const MAP: u32 = 11;
const STRUCT: u32 = 12;
const UNION: u32 = 13;
const DECIMAL: u32 = 14;
const VARCHAR: u32 = 16;
const CHAR: u32 = 17;

/// A type and its number. Its descendants have the numbers that follow, up to `end`.
#[derive(Debug)]
pub(super) struct Node {
    pub id: usize,
    pub end: usize,
    pub ty: HiveType,
    pub children: Vec<Node>,
}

impl Node {
    pub fn root(types: &[proto::Type]) -> Result<Self> {
        Self::parse(types, 0, 0)
    }

    fn parse(types: &[proto::Type], id: usize, depth: usize) -> Result<Self> {
        let invalid = || corrupt("its types do not form a tree");
        if depth > MAX_DEPTH {
            return Err(Error::data("its types are nested too deeply"));
        }
        let stored = types.get(id).ok_or_else(invalid)?;
        let (mut children, mut end) = (Vec::new(), id + 1);
        for &child in &stored.children {
            if child as usize != end {
                return Err(invalid());
            }
            let child = Self::parse(types, end, depth + 1)?;
            end = child.end;
            children.push(child);
        }
        let below = || children.iter().map(|child| child.ty.clone());
        let ty = match (stored.kind(), children.as_slice()) {
            (LIST, [item]) => HiveType::array(item.ty.clone()),
            (MAP, [key, value]) => HiveType::map(key.ty.clone(), value.ty.clone()),
            (STRUCT, _) if stored.names.len() == children.len() => {
                let members = stored.names.iter().zip(below());
                HiveType::Struct(members.map(|(name, ty)| Column::new(name, ty)).collect())
            }
            (UNION, _) => HiveType::Union(below().collect()),
            // Hive 0.11 had decimals of any precision.
            (DECIMAL, []) if stored.precision() == 0 => HiveType::decimal(38, 18)?,
            (DECIMAL, []) => HiveType::decimal(stored.precision().into(), stored.scale().into())?,
            (VARCHAR, []) => HiveType::varchar(stored.length().into()).unwrap_or(HiveType::String),
            (CHAR, []) => HiveType::char(stored.length().into()).unwrap_or(HiveType::Char(u8::MAX)),
            (kind, []) => match SIMPLE_KINDS.into_iter().find(|(known, _)| *known == kind) {
                Some((_, ty)) => ty,
                None => return Err(Error::Data(format!("Hive has no type for its kind {kind}"))),
            },
            _ => return Err(invalid()),
        };
        Ok(Self { id, end, ty, children })
    }
}

/// Appends the nodes of `ty`.
pub(super) fn flatten(ty: &HiveType, types: &mut Vec<proto::Type>) -> Result<()> {
    let mut node = proto::Type::default();
    let (kind, children): (u32, Vec<&HiveType>) = match ty {
        HiveType::Array(item) => (LIST, vec![item]),
        HiveType::Map(key, value) => (MAP, vec![key, value]),
        HiveType::Union(choices) => (UNION, choices.iter().collect()),
        HiveType::Struct(members) => {
            node.names = members.iter().map(|member| member.name.clone()).collect();
            (STRUCT, members.iter().map(|member| &member.ty).collect())
        }
        &HiveType::Decimal { precision, scale } => {
            (node.precision, node.scale) = (Some(precision.into()), Some(scale.into()));
            (DECIMAL, Vec::new())
        }
        &HiveType::Varchar(length) => {
            node.length = Some(length.into());
            (VARCHAR, Vec::new())
        }
        &HiveType::Char(length) => {
            node.length = Some(length.into());
            (CHAR, Vec::new())
        }
        _ => match SIMPLE_KINDS.iter().find(|(_, known)| known == ty) {
            Some((kind, _)) => (*kind, Vec::new()),
            None => return Err(Error::Definition(format!("ORC cannot hold the type {ty}"))),
        },
    };
    let id = types.len();
    types.push(proto::Type { kind: Some(kind), ..node });
    for child in children {
        let next = types.len() as u32;
        types[id].children.push(next);
        flatten(child, types)?;
    }
    Ok(())
}
