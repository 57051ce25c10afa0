//! Calls with OVER: named windows, default frames and the units of RANGE.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, WindowFrame, WindowFrameBound, WindowFrameUnits, cast, lit};
use skep_functions::{Kind, Over, Typed};
use skep_hiveql::ast::{self, FrameBound, FrameUnits};
use skep_types::HiveType;

use super::Binder;
use super::call::{has_kind, placed};
use crate::algebra::{choose, column};
use crate::error::{Error, Result};

impl Binder<'_> {
    pub(super) fn window_call(&mut self, call: &ast::Call) -> Result<Typed> {
        let (env, name) = (self.env, call.name.name.as_str());
        let groups = self.groups_for(&call.name)?;
        let (over, is_empty) = match (&call.over, groups.enclosing_window.clone()) {
            // Hive allows a bare lag or lead in the argument of a windowed aggregate.
            (None, Some(enclosing)) => (enclosing, None),
            (window, _) => {
                let window = inherit(window.clone().unwrap_or_default(), groups.named_windows)?;
                self.over(&window)?
            }
        };
        let enclosing = self.groups_for(&call.name)?.enclosing_window.replace(over.clone());
        let (args, modifiers) = self.arguments_and_modifiers(call)?;
        let groups = self.groups_for(&call.name)?;
        groups.enclosing_window = enclosing;
        let bound = skep_functions::window(name, args, modifiers, over, env.context())
            .map_err(|error| placed(error, call))?;
        let replaced = bound.expr.transform_up(|expr| {
            Ok(match expr {
                Expr::WindowFunction(_) => Transformed::yes(column(
                    groups.windows.entry(expr).or_insert_with(|| env.namer().slot(name)),
                )),
                _ => Transformed::no(expr),
            })
        })?;
        let reads_frame =
            !has_kind(name, Kind::Window) || matches!(name, "first_value" | "last_value");
        let value = match is_empty.filter(|_| reads_frame) {
            Some(is_empty) => {
                choose(!is_empty, replaced.data, (name == "count").then(|| lit(0_i64)))
            }
            None => replaced.data,
        };
        Ok(Typed::new(value, bound.ty))
    }

    /// Also gives the condition, if any, under which a row's frame is empty although DataFusion's is not.
    fn over(&mut self, window: &ast::Window) -> Result<(Over, Option<Expr>)> {
        let partition_by = self.bind_all(&window.partition_by)?;
        let mut keys = Vec::new();
        for key in &window.order_by {
            keys.push((self.bind(&key.expr)?, key));
        }
        keys.retain(|(value, _)| value.constant().is_none());
        let running = ast::Frame {
            units: FrameUnits::Range,
            start: FrameBound::UnboundedPreceding,
            end: FrameBound::CurrentRow,
        };
        let frame = window.frame.unwrap_or(running);
        let has_offset = [frame.start, frame.end]
            .iter()
            .any(|bound| matches!(bound, FrameBound::Preceding(_) | FrameBound::Following(_)));
        let rows = |count: u64, _| Ok(ScalarValue::UInt64(Some(count)));
        let mut is_empty = None;
        let frame = match (frame.units, keys.as_mut_slice()) {
            (FrameUnits::Rows, _) => bounds(WindowFrameUnits::Rows, frame, rows)?,
            // With no order, all rows of a partition are peers.
            (FrameUnits::Range, []) => WindowFrame::new(None),
            // Peers need only equality, which GROUPS has for every type.
            (FrameUnits::Range, _) if !has_offset => bounds(WindowFrameUnits::Groups, frame, rows)?,
            (FrameUnits::Range, [(key, written)]) if key.ty.is_primitive() => {
                let nulls_last = !self.sort_key(Expr::default(), written).nulls_first;
                if nulls_last && matches!(frame.start, FrameBound::Following(_)) {
                    is_empty = Some(key.expr.clone().is_null());
                }
                let range = range(key, frame)?;
                if range.is_none() {
                    is_empty = Some(lit(true));
                }
                range.unwrap_or_else(|| WindowFrame::new(None))
            }
            _ => {
                return Err(Error::new(
                    "RANGE with an offset needs exactly one ORDER BY key, of a primitive type",
                ));
            }
        };
        let over = Over {
            partition_by: partition_by
                .into_iter()
                .filter(|key| key.constant().is_none())
                .map(|key| key.expr)
                .collect(),
            order_by: keys.into_iter().map(|(value, key)| self.sort_key(value.expr, key)).collect(),
            frame,
        };
        Ok((over, is_empty))
    }
}

/// A RANGE frame with an offset, or `None` if no row can be in it. Converts the key to the offsets' type.
///
/// In Hive a frame that starts `n FOLLOWING`, or ends `n PRECEDING`, leaves out the rows at exactly `n`.
fn range(key: &mut Typed, frame: ast::Frame) -> Result<Option<WindowFrame>> {
    // Offsets are days for a date and seconds for a timestamp, as both are stored.
    let layout = match key.ty.arrow() {
        DataType::Decimal128(_, scale) => Some(DataType::Decimal128(38, scale)),
        _ if key.ty.is_integral() || key.ty == HiveType::Date => Some(DataType::Int64),
        _ if key.ty.is_floating() => Some(DataType::Float64),
        _ => None,
    };
    let Some(layout) = layout else {
        // Any two values of the other types that differ are further apart than any offset.
        let groups = |_, beyond: bool| Ok(ScalarValue::UInt64(Some(u64::from(beyond))));
        let groups = bounds(WindowFrameUnits::Groups, frame, groups)?;
        return Ok(Some(groups).filter(|_| !is_on_one_side(frame)));
    };
    key.expr = cast(key.expr.clone(), layout.clone());
    let offset = |offset: u64, beyond: bool| {
        Ok(match ScalarValue::UInt64(Some(offset)).cast_to(&layout)? {
            ScalarValue::Int64(n) if beyond => ScalarValue::Int64(n.map(|n| n.saturating_add(1))),
            // Hive drops the fraction of the distance between two decimals.
            ScalarValue::Decimal128(n, precision, scale) if !key.ty.is_datetime() => {
                let step = 10_i128.pow(scale.unsigned_abs().into()) - i128::from(!beyond);
                ScalarValue::Decimal128(n.map(|n| n.saturating_add(step)), precision, scale)
            }
            ScalarValue::Decimal128(n, precision, scale) if beyond => {
                ScalarValue::Decimal128(n.map(|n| n + 1), precision, scale)
            }
            // A smaller step would be lost when it is added to a large key.
            ScalarValue::Float64(n) if beyond => ScalarValue::Float64(n.map(|n| n + 1e-6)),
            exact => exact,
        })
    };
    let range = bounds(WindowFrameUnits::Range, frame, offset)?;
    Ok(Some(range).filter(|_| frame.start != frame.end))
}

/// Whether both bounds are offsets in one direction.
fn is_on_one_side(frame: ast::Frame) -> bool {
    use FrameBound::{Following, Preceding};
    matches!((frame.start, frame.end), (Preceding(_), Preceding(_)) | (Following(_), Following(_)))
}

/// Fills in what a window leaves out from the named windows that it builds on.
fn inherit(mut window: ast::Window, named: &[(ast::Ident, ast::Window)]) -> Result<ast::Window> {
    let mut steps = 0;
    while let Some(name) = window.base.take() {
        let Some((_, base)) = named.iter().find(|(defined, _)| *defined == name) else {
            let defined = named.iter().map(|(defined, _)| defined.name.as_str());
            return Err(Error::new(format!("Window '{name}' is not defined"))
                .suggest(&name.name, defined)
                .at(name.span));
        };
        steps += 1;
        if steps > named.len() {
            return Err(
                Error::new(format!("Window '{name}' is defined in terms of itself")).at(name.span)
            );
        }
        if window.partition_by.is_empty() {
            window.partition_by.clone_from(&base.partition_by);
        }
        if window.order_by.is_empty() {
            window.order_by.clone_from(&base.order_by);
        }
        window.frame = window.frame.or(base.frame);
        window.base.clone_from(&base.base);
    }
    Ok(window)
}

/// `offset` is told whether the bound is the one nearer to a current row that lies outside the frame.
fn bounds(
    units: WindowFrameUnits,
    frame: ast::Frame,
    offset: impl Fn(u64, bool) -> Result<ScalarValue>,
) -> Result<WindowFrame> {
    let position = |bound| match bound {
        FrameBound::UnboundedPreceding => i128::MIN,
        FrameBound::Preceding(count) => -i128::from(count),
        FrameBound::CurrentRow => 0,
        FrameBound::Following(count) => i128::from(count),
        FrameBound::UnboundedFollowing => i128::MAX,
    };
    let (start, end) = (position(frame.start), position(frame.end));
    if start > end || start == i128::MAX || end == i128::MIN {
        return Err(Error::new("A window frame cannot start after it ends"));
    }
    let unbounded = ScalarValue::try_new_null(&offset(0, false)?.data_type())?;
    let bound = |bound, is_start: bool| -> Result<_> {
        Ok(match bound {
            FrameBound::UnboundedPreceding => WindowFrameBound::Preceding(unbounded.clone()),
            FrameBound::Preceding(count) => WindowFrameBound::Preceding(offset(count, !is_start)?),
            FrameBound::CurrentRow => WindowFrameBound::CurrentRow,
            FrameBound::Following(count) => WindowFrameBound::Following(offset(count, is_start)?),
            FrameBound::UnboundedFollowing => WindowFrameBound::Following(unbounded.clone()),
        })
    };
    Ok(WindowFrame::new_bounds(units, bound(frame.start, true)?, bound(frame.end, false)?))
}
