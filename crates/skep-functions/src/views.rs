//! Strings cut out of other strings, without copying their bytes.

use std::sync::Arc;

use arrow::array::{ArrayBuilder, ArrayRef, AsArray, ByteView, StringViewArray, StringViewBuilder};

use crate::Result;
use crate::row::Arg;

/// The longest string that a view holds by itself.
const INLINE_BYTES: usize = 12;

/// Builds strings. One that lies inside its row of the source becomes a view of the source's
/// buffer; any other is copied.
pub(crate) struct Slices<'a> {
    source: Option<(&'a Arg, &'a StringViewArray)>,
    /// The builder's number for each of the source's buffers, once it is used.
    blocks: Vec<Option<u32>>,
    builder: StringViewBuilder,
}

impl<'a> Slices<'a> {
    pub fn of(source: Option<&'a Arg>, capacity: usize) -> Self {
        let source = source.and_then(|arg| Some((arg, arg.array.as_string_view_opt()?)));
        let blocks = vec![None; source.map_or(0, |(_, array)| array.data_buffers().len())];
        Self { source, blocks, builder: StringViewBuilder::with_capacity(capacity) }
    }

    #[inline]
    pub fn push(&mut self, row: usize, text: Option<&str>) -> Result<()> {
        match text {
            None => self.builder.append_null(),
            Some(text) if text.len() <= INLINE_BYTES => self.builder.append_value(text),
            Some(text) => match self.locate(row, text) {
                Some((block, offset)) => {
                    self.builder.try_append_view(block, offset, text.len() as u32)?
                }
                None => self.builder.try_append_value(text)?,
            },
        }
        Ok(())
    }

    /// The block and offset of `text`, if it lies in the buffer that holds the source's row.
    fn locate(&mut self, row: usize, text: &str) -> Option<(u32, u32)> {
        let (arg, array) = self.source?;
        let view = ByteView::from(array.views()[arg.place(row).ok()?]);
        if (view.length as usize) < text.len() {
            return None;
        }
        let buffer = array.data_buffers().get(view.buffer_index as usize)?;
        let offset = text.as_ptr().addr().checked_sub(buffer.as_ptr().addr())?;
        if offset + text.len() > buffer.len() {
            return None;
        }
        let block = self.blocks[view.buffer_index as usize]
            .get_or_insert_with(|| self.builder.append_block(buffer.clone()));
        Some((*block, u32::try_from(offset).ok()?))
    }

    pub fn len(&self) -> usize {
        self.builder.len()
    }

    pub fn finish(mut self) -> ArrayRef {
        Arc::new(self.builder.finish())
    }
}
