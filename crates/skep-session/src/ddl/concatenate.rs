//! ALTER TABLE ... CONCATENATE.

use std::sync::Arc;

use skep_catalog::Table;
use skep_hiveql::ast;

use crate::Result;
use crate::execution::Execution;

impl Execution<'_> {
    pub(super) async fn concatenate(
        &self,
        table: Arc<Table>,
        spec: &ast::PartitionSpec,
    ) -> Result<()> {
        let partitions = self.directories(&table, spec).await?;
        let mut write = self.begin_write()?;
        write.concatenate(&table, &partitions).await?;
        self.write(write).await
    }
}
