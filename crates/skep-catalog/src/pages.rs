//! A sorted collection, cut into pages so that a look-up or a change touches few of its items.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::manifests::{ManifestId, Manifests};
use crate::stores::concurrently;
use crate::{Bounds, Result};

const MAX_PAGE_ITEMS: usize = 512;
/// A collection this small is stored inside its owner, which saves a request.
const MAX_INLINE_ITEMS: usize = 24;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum KeyPart {
    Number(i64),
    Text(String),
}

pub(crate) type Key = Vec<KeyPart>;

pub(crate) fn text_key(parts: &[&str]) -> Key {
    parts.iter().map(|part| KeyPart::Text((*part).into())).collect()
}

pub(crate) trait Item: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// What is needed besides the items to order them.
    type Order: Sync + ?Sized;

    fn key(&self, order: &Self::Order) -> Key;

    fn bounds(_page: &[Self], _order: &Self::Order) -> Vec<Bounds> {
        Vec::new()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Page<T> {
    first: Key,
    pub count: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bounds: Vec<Bounds>,
    items: Items<T>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Items<T> {
    Inline(Arc<Vec<T>>),
    Manifest(ManifestId),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Pages<T>(pub Vec<Page<T>>);

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Item> Page<T> {
    async fn load(&self, manifests: &Manifests) -> Result<Arc<Vec<T>>> {
        match &self.items {
            Items::Inline(items) => Ok(items.clone()),
            Items::Manifest(id) => manifests.get(id).await,
        }
    }
}

impl<T: Item> Pages<T> {
    pub fn count(&self) -> usize {
        self.0.iter().map(|page| page.count).sum()
    }

    pub fn manifests(&self) -> impl Iterator<Item = &ManifestId> {
        self.0.iter().filter_map(|page| match &page.items {
            Items::Inline(_) => None,
            Items::Manifest(id) => Some(id),
        })
    }

    /// The page that holds `key`, or would.
    fn page_of(&self, key: &Key) -> usize {
        self.0.partition_point(|page| page.first <= *key).saturating_sub(1)
    }

    /// The items of the pages with these numbers.
    pub async fn load(&self, manifests: &Manifests, numbers: Vec<usize>) -> Result<Vec<T>> {
        let pages = numbers.into_iter().filter_map(|number| self.0.get(number));
        let pages = concurrently(pages.map(|page| page.load(manifests))).await?;
        Ok(pages.iter().flat_map(|items| items.iter().cloned()).collect())
    }

    pub async fn all(&self, manifests: &Manifests) -> Result<Vec<T>> {
        self.load(manifests, (0..self.0.len()).collect()).await
    }

    pub async fn get(
        &self,
        manifests: &Manifests,
        order: &T::Order,
        key: &Key,
    ) -> Result<Option<T>> {
        let Some(page) = self.0.get(self.page_of(key)) else { return Ok(None) };
        let items = page.load(manifests).await?;
        let position = items.binary_search_by(|item| item.key(order).cmp(key));
        Ok(position.ok().and_then(|position| items.get(position)).cloned())
    }

    /// The items that have these keys, and their neighbours.
    pub async fn around(&self, manifests: &Manifests, keys: &[Key]) -> Result<Vec<T>> {
        let numbers = keys.iter().map(|key| self.page_of(key)).sorted().dedup().collect();
        self.load(manifests, numbers).await
    }

    pub async fn starting_with(
        &self,
        manifests: &Manifests,
        order: &T::Order,
        prefix: &Key,
    ) -> Result<Vec<T>> {
        let reached = |page: &Page<T>| page.first <= *prefix || page.first.starts_with(prefix);
        let numbers: Range<usize> = self.page_of(prefix)..self.0.partition_point(reached);
        let mut items = self.load(manifests, numbers.collect()).await?;
        items.retain(|item| item.key(order).starts_with(prefix));
        Ok(items)
    }

    /// Removes the items with the keys `removed`, then adds or replaces `added`.
    pub async fn edit(
        &mut self,
        manifests: &Manifests,
        order: &T::Order,
        removed: Vec<Key>,
        added: Vec<T>,
    ) -> Result<()> {
        let added: Vec<_> = added.into_iter().map(|item| (item.key(order), item)).collect();
        let keys = removed.iter().chain(added.iter().map(|(key, _)| key));
        let numbers: Vec<_> = keys.map(|key| self.page_of(key)).sorted().dedup().collect();
        let loaded = self.load(manifests, numbers.clone()).await?;
        let mut items: BTreeMap<_, _> = loaded.into_iter().map(|it| (it.key(order), it)).collect();
        for key in &removed {
            items.remove(key);
        }
        items.extend(added);

        let inline = self.0.len() <= numbers.len() && items.len() <= MAX_INLINE_ITEMS;
        let page_of = |key: &Key| if inline { 0 } else { self.page_of(key) };
        let mut pages = Vec::new();
        for (_, run) in &items.into_iter().chunk_by(|(key, _)| page_of(key)) {
            let run: Vec<_> = run.map(|(_, item)| item).collect();
            for items in run.chunks(run.len().div_ceil(run.len().div_ceil(MAX_PAGE_ITEMS))) {
                pages.push(new_page(manifests, order, items, inline)?);
            }
        }
        let old = std::mem::take(&mut self.0).into_iter().enumerate();
        let kept = old.filter(|(number, _)| numbers.binary_search(number).is_err());
        self.0 = kept.map(|(_, page)| page).merge_by(pages, |a, b| a.first < b.first).collect();
        Ok(())
    }
}

fn new_page<T: Item>(
    manifests: &Manifests,
    order: &T::Order,
    items: &[T],
    inline: bool,
) -> Result<Page<T>> {
    let content = Arc::new(items.to_vec());
    Ok(Page {
        first: items.first().map(|item| item.key(order)).unwrap_or_default(),
        count: items.len(),
        bounds: T::bounds(items, order),
        items: if inline {
            Items::Inline(content)
        } else {
            Items::Manifest(manifests.add(content)?)
        },
    })
}
