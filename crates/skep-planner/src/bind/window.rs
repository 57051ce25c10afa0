//! Calls with OVER: named windows, default frames and the units of RANGE.

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, WindowFrame, WindowFrameBound, WindowFrameUnits, cast};
use skep_functions::{Over, Typed};
use skep_hiveql::ast::{self, FrameBound, FrameUnits};
use skep_types::HiveType;

use super::Binder;
use super::call::placed;
use crate::algebra::column;
use crate::error::{Error, Result};

impl Binder<'_> {
    pub(super) fn window_call(&mut self, call: &ast::Call) -> Result<Typed> {
        let (env, name) = (self.env, call.name.name.as_str());
        let groups = self.groups_for(&call.name)?;
        let over = match (&call.over, groups.enclosing_window.clone()) {
            // Hive allows a bare lag or lead in the argument of a windowed aggregate.
            (None, Some(enclosing)) => enclosing,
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
        Ok(Typed::new(replaced.data, bound.ty))
    }

    fn over(&mut self, window: &ast::Window) -> Result<Over> {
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
        let rows = |count: u64| Ok(ScalarValue::UInt64(Some(count)));
        let frame = match (frame.units, keys.as_mut_slice()) {
            (FrameUnits::Rows, _) => bounds(WindowFrameUnits::Rows, frame, rows)?,
            // With no order, all rows of a partition are peers.
            (FrameUnits::Range, []) => WindowFrame::new(None),
            // Peers need only equality, which GROUPS has for every type.
            (FrameUnits::Range, _) if !has_offset => bounds(WindowFrameUnits::Groups, frame, rows)?,
            (FrameUnits::Range, [(key, _)]) if key.ty.is_numeric() || key.ty.is_datetime() => {
                // Offsets are days for a date and seconds for a timestamp, as both are stored.
                let layout = match &key.ty {
                    ty if ty.is_integral() || *ty == HiveType::Date => HiveType::BigInt.arrow(),
                    HiveType::Decimal { scale, .. } => {
                        HiveType::Decimal { precision: 38, scale: *scale }.arrow()
                    }
                    ty => ty.arrow(),
                };
                key.expr = cast(key.expr.clone(), layout.clone());
                bounds(WindowFrameUnits::Range, frame, |offset| {
                    Ok(ScalarValue::UInt64(Some(offset)).cast_to(&layout)?)
                })?
            }
            // Hive counts any two values of these types that differ as further apart than any offset.
            (FrameUnits::Range, [(key, _)])
                if key.ty.is_string() || key.ty == HiveType::Boolean =>
            {
                bounds(WindowFrameUnits::Groups, frame, |_| rows(0))?
            }
            _ => {
                return Err(Error::new(
                    "RANGE with an offset needs exactly one ORDER BY key, of a primitive type",
                ));
            }
        };
        Ok(Over {
            partition_by: partition_by
                .into_iter()
                .filter(|key| key.constant().is_none())
                .map(|key| key.expr)
                .collect(),
            order_by: keys.into_iter().map(|(value, key)| self.sort_key(value.expr, key)).collect(),
            frame,
        })
    }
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

fn bounds(
    units: WindowFrameUnits,
    frame: ast::Frame,
    offset: impl Fn(u64) -> Result<ScalarValue>,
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
    let unbounded = ScalarValue::try_new_null(&offset(0)?.data_type())?;
    let bound = |bound| -> Result<_> {
        Ok(match bound {
            FrameBound::UnboundedPreceding => WindowFrameBound::Preceding(unbounded.clone()),
            FrameBound::Preceding(count) => WindowFrameBound::Preceding(offset(count)?),
            FrameBound::CurrentRow => WindowFrameBound::CurrentRow,
            FrameBound::Following(count) => WindowFrameBound::Following(offset(count)?),
            FrameBound::UnboundedFollowing => WindowFrameBound::Following(unbounded.clone()),
        })
    };
    Ok(WindowFrame::new_bounds(units, bound(frame.start)?, bound(frame.end)?))
}
