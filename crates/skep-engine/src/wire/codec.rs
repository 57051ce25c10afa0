//! Carries the operators and functions that DataFusion does not know. A first byte says whose an
//! operator is, so that no crate's codec is tried on another's bytes.

use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::{Result, internal_datafusion_err, internal_err};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};
use datafusion::physical_expr::{ConstExpr, EquivalenceProperties};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::from_proto::{
    parse_physical_exprs, parse_physical_sort_exprs,
};
use datafusion_proto::physical_plan::to_proto::{
    serialize_physical_exprs, serialize_physical_sort_exprs,
};
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::{
    self, PhysicalExprNode, PhysicalSortExprNode, PhysicalSortExprNodeCollection,
};
use prost::Message;

use crate::error::external;
use crate::exchange::{ExchangeReadExec, Ranges};
use crate::operators::{
    ConcatExec, ContendersExec, Plan, Ranking, StoredKeys, StoredKeysExec, Top,
};

pub(super) struct Tag;

impl Tag {
    pub(super) const SEALED: u8 = 0;
    const TABLES: u8 = 1;
    const EXCHANGE: u8 = 2;
    const CONCAT: u8 = 3;
    const KEYS: u8 = 4;
    const CONTENDERS: u8 = 5;
    const PROGRAMS: u8 = b'P';
}

/// An [`ExchangeReadExec`]. An operator works out again, when it is decoded, whether its input is
/// sorted; so all that the planner knew of the input's order has to arrive.
#[derive(Clone, PartialEq, Message)]
struct Exchange {
    #[prost(message, required, tag = "1")]
    schema: protobuf::Schema,
    #[prost(uint64, tag = "2")]
    partitions: u64,
    #[prost(message, repeated, tag = "3")]
    orderings: Vec<PhysicalSortExprNodeCollection>,
    #[prost(message, repeated, tag = "4")]
    constants: Vec<PhysicalExprNode>,
    #[prost(message, repeated, tag = "5")]
    equals: Vec<Equals>,
    /// [`Ranges`], encoded by themselves so that their thousands of numbers are measured once.
    #[prost(bytes = "vec", tag = "6")]
    ranges: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
struct Equals {
    #[prost(message, repeated, tag = "1")]
    exprs: Vec<PhysicalExprNode>,
}

/// A [`StoredKeysExec`].
#[derive(Clone, PartialEq, Message)]
struct Keys {
    #[prost(uint64, tag = "1")]
    filtered: u64,
    #[prost(message, required, tag = "2")]
    rows: Exchange,
    #[prost(uint64, tag = "3")]
    column: u64,
    #[prost(bool, tag = "4")]
    nulls_match: bool,
}

/// A [`ContendersExec`].
#[derive(Clone, PartialEq, Message)]
struct Contenders {
    #[prost(message, repeated, tag = "1")]
    groups: Vec<PhysicalExprNode>,
    #[prost(message, repeated, tag = "2")]
    order: Vec<PhysicalSortExprNode>,
    #[prost(enumeration = "Ranking", tag = "3")]
    ranking: i32,
    #[prost(uint64, tag = "4")]
    places: u64,
}

impl Contenders {
    fn of(top: &Top, converter: &dyn PhysicalProtoConverterExtension) -> Result<Self> {
        Ok(Self {
            groups: serialize_physical_exprs(&top.groups, &Codec, converter)?,
            order: serialize_physical_sort_exprs(top.order.iter().cloned(), &Codec, converter)?,
            ranking: top.ranking.into(),
            places: top.places as u64,
        })
    }

    fn over(
        self,
        input: Plan,
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<ContendersExec> {
        let (context, schema) = (PhysicalPlanDecodeContext::new(context, &Codec), input.schema());
        let top = Top {
            groups: parse_physical_exprs(&self.groups, &context, &schema, converter)?,
            order: parse_physical_sort_exprs(&self.order, &context, &schema, converter)?,
            ranking: self.ranking(),
            places: self.places as usize,
        };
        Ok(ContendersExec::new(input, top))
    }
}

impl Exchange {
    fn of(
        reader: &ExchangeReadExec,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Self> {
        let known = reader.properties().equivalence_properties();
        let partitions = reader.properties().partitioning.partition_count();
        let orderings = known.oeq_class().iter().map(|ordering| {
            serialize_physical_sort_exprs(ordering.iter().cloned(), &Codec, converter)
                .map(|nodes| PhysicalSortExprNodeCollection { physical_sort_expr_nodes: nodes })
        });
        let constants: Vec<_> = known.constants().into_iter().map(|c| c.expr).collect();
        let equals = known.eq_group().iter().map(|class| {
            serialize_physical_exprs(class.iter(), &Codec, converter).map(|exprs| Equals { exprs })
        });
        Ok(Self {
            schema: reader.schema().as_ref().try_into()?,
            partitions: partitions as u64,
            ranges: reader.ranges(0..partitions).encode_to_vec(),
            orderings: orderings.collect::<Result<_>>()?,
            constants: serialize_physical_exprs(&constants, &Codec, converter)?,
            equals: equals.collect::<Result<_>>()?,
        })
    }

    fn into_reader(
        self,
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<ExchangeReadExec> {
        let context = PhysicalPlanDecodeContext::new(context, &Codec);
        let schema = Arc::new(Schema::try_from(&self.schema)?);
        let mut known = EquivalenceProperties::new(Arc::clone(&schema));
        for class in &self.equals {
            let exprs = parse_physical_exprs(&class.exprs, &context, &schema, converter)?;
            for (left, right) in exprs.iter().zip(exprs.iter().skip(1)) {
                known.add_equal_conditions(Arc::clone(left), Arc::clone(right))?;
            }
        }
        let constants = parse_physical_exprs(&self.constants, &context, &schema, converter)?;
        known.add_constants(constants.into_iter().map(ConstExpr::from))?;
        for ordering in &self.orderings {
            let nodes = &ordering.physical_sort_expr_nodes;
            known.add_ordering(parse_physical_sort_exprs(nodes, &context, &schema, converter)?);
        }
        let ranges = Ranges::decode(self.ranges.as_slice()).map_err(external)?;
        Ok(ExchangeReadExec::of_ranges(ranges, self.partitions as usize, known))
    }
}

#[derive(Debug)]
pub(super) struct Codec;

impl PhysicalExtensionCodec for Codec {
    fn try_encode(
        &self,
        plan: Plan,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let (tag, body) = if let Some(reader) = plan.downcast_ref::<ExchangeReadExec>() {
            (Tag::EXCHANGE, Exchange::of(reader, converter)?.encode_to_vec())
        } else if let Some(StoredKeysExec { column, keys, .. }) = plan.downcast_ref() {
            let keys = Keys {
                filtered: *column as u64,
                rows: Exchange::of(&keys.rows, converter)?,
                column: keys.column as u64,
                nulls_match: keys.nulls_match,
            };
            (Tag::KEYS, keys.encode_to_vec())
        } else if let Some(ContendersExec { top, .. }) = plan.downcast_ref() {
            (Tag::CONTENDERS, Contenders::of(top, converter)?.encode_to_vec())
        } else if plan.is::<ConcatExec>() {
            (Tag::CONCAT, Vec::new())
        } else if let Some(body) = skep_mapreduce::codec::encode(&plan)? {
            (Tag::PROGRAMS, body)
        } else {
            let mut body = Vec::new();
            skep_tables::Codec.try_encode(plan, &mut body, converter)?;
            (Tag::TABLES, body)
        };
        bytes.push(tag);
        bytes.extend(body);
        Ok(())
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        let input = || inputs.first().cloned().ok_or_else(|| internal_datafusion_err!("no input"));
        match bytes {
            [Tag::TABLES, body @ ..] => {
                skep_tables::Codec.try_decode(body, inputs, context, converter)
            }
            [Tag::EXCHANGE, body @ ..] => {
                let exchange = Exchange::decode(body).map_err(external)?;
                Ok(Arc::new(exchange.into_reader(context, converter)?))
            }
            [Tag::PROGRAMS, body @ ..] => skep_mapreduce::codec::decode(body, inputs),
            [Tag::KEYS, body @ ..] => {
                let Keys { filtered, rows, column, nulls_match } =
                    Keys::decode(body).map_err(external)?;
                let rows = Arc::new(rows.into_reader(context, converter)?);
                let keys = StoredKeys { rows, column: column as usize, nulls_match };
                Ok(Arc::new(StoredKeysExec { input: input()?, column: filtered as usize, keys }))
            }
            [Tag::CONTENDERS, body @ ..] => {
                let contenders = Contenders::decode(body).map_err(external)?;
                Ok(Arc::new(contenders.over(input()?, context, converter)?))
            }
            [Tag::CONCAT] => Ok(Arc::new(ConcatExec::new(input()?))),
            _ => internal_err!("the plan holds an unknown operator"),
        }
    }

    // A function that is not one of Hive's writes nothing, and is then found by its name.
    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        skep_functions::Codec.try_encode_udf(function, bytes).or(Ok(()))
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, bytes: &mut Vec<u8>) -> Result<()> {
        skep_functions::Codec.try_encode_udaf(function, bytes).or(Ok(()))
    }

    fn try_encode_udwf(&self, function: &WindowUDF, bytes: &mut Vec<u8>) -> Result<()> {
        skep_functions::Codec.try_encode_udwf(function, bytes).or(Ok(()))
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        skep_functions::Codec.try_decode_udf(name, bytes)
    }

    fn try_decode_udaf(&self, name: &str, bytes: &[u8]) -> Result<Arc<AggregateUDF>> {
        skep_functions::Codec.try_decode_udaf(name, bytes)
    }

    fn try_decode_udwf(&self, name: &str, bytes: &[u8]) -> Result<Arc<WindowUDF>> {
        skep_functions::Codec.try_decode_udwf(name, bytes)
    }
}
