//! Hive's aggregates.
//!
//! One that DataFusion computes just as Hive does is DataFusion's. Each of the others is a
//! [`fold::Fold`], from which DISTINCT, partial states and window frames all follow.

mod accumulators;
mod basic;
mod bins;
mod bytes;
mod collect;
mod distinct;
mod estimate;
mod fold;
mod histogram;
mod hypothetical;
mod moments;
mod ngrams;
mod percentile;
mod sum;
#[cfg(test)]
mod tests;

pub(crate) use self::fold::description;
use self::moments::Moments as M;
use crate::Function as F;

#[rustfmt::skip]
pub(crate) const FUNCTIONS: &[F] = &[
    F::aggregate("count", "count(* | x | DISTINCT x, ...)", "The number of rows, of values other than NULL, or of different ones.", basic::count),
    F::aggregate("approx_distinct", "approx_distinct(x)", "The number of different values, which skep counts exactly.", basic::count_different),
    F::aggregate("$estimate_distinct", "$estimate_distinct(x)", "About how many different values there are.", estimate::bind).unlisted(),
    F::aggregate("sum", "sum(x)", "The sum; NULL if a DECIMAL overflows.", sum::sum),
    F::aggregate("$sum0", "$SUM0(x)", "The sum, or 0 if there are no values.", sum::sum_or_zero).unlisted(),
    F::aggregate("avg", "avg(x)", "The mean.", sum::avg),
    F::aggregate("min", "min(x)", "The least value.", |call| basic::extreme(call, false)),
    F::aggregate("max", "max(x)", "The greatest value.", |call| basic::extreme(call, true)),
    F::aggregate("collect_list", "collect_list(x)", "An array of the values other than NULL.", |call| collect::bind(call, false)),
    F::aggregate("collect_set", "collect_set(x)", "An array of the different values other than NULL.", |call| collect::bind(call, true)),

    F::aggregate("variance", "variance(x)", "The variance of a population.", |call| moments::of_one(call, M::covar_pop)).aliases(&["var_pop"]),
    F::aggregate("var_samp", "var_samp(x)", "The variance of a sample.", |call| moments::of_one(call, M::covar_samp)),
    F::aggregate("std", "std(x)", "The standard deviation of a population.", |call| moments::of_one(call, |m| m.covar_pop().map(f64::sqrt))).aliases(&["stddev", "stddev_pop"]),
    F::aggregate("stddev_samp", "stddev_samp(x)", "The standard deviation of a sample.", |call| moments::of_one(call, |m| m.covar_samp().map(f64::sqrt))),
    F::aggregate("covar_pop", "covar_pop(y, x)", "The covariance of a population.", |call| moments::of_pairs(call, M::covar_pop)),
    F::aggregate("covar_samp", "covar_samp(y, x)", "The covariance of a sample.", |call| moments::of_pairs(call, M::covar_samp)),
    F::aggregate("corr", "corr(y, x)", "Pearson's coefficient of correlation.", |call| moments::of_pairs(call, M::correlation)),
    F::aggregate("regr_slope", "regr_slope(y, x)", "The slope of the least-squares line.", |call| moments::of_pairs(call, M::slope)),
    F::aggregate("regr_intercept", "regr_intercept(y, x)", "Where the least-squares line meets the y axis.", |call| moments::of_pairs(call, M::intercept)),
    F::aggregate("regr_r2", "regr_r2(y, x)", "The coefficient of determination.", |call| moments::of_pairs(call, M::r_squared)),
    F::aggregate("regr_sxx", "regr_sxx(y, x)", "The sum of the squared deviations of x.", |call| moments::of_pairs(call, |m| Some(m.xx))),
    F::aggregate("regr_syy", "regr_syy(y, x)", "The sum of the squared deviations of y.", |call| moments::of_pairs(call, |m| Some(m.yy))),
    F::aggregate("regr_sxy", "regr_sxy(y, x)", "The sum of the products of the deviations of x and y.", |call| moments::of_pairs(call, |m| Some(m.xy))),
    F::aggregate("regr_count", "regr_count(y, x)", "The number of pairs without a NULL.", |call| basic::count(moments::where_paired(call, 0)?)),
    F::aggregate("regr_avgx", "regr_avgx(y, x)", "The mean of x over the pairs without a NULL.", |call| sum::avg(moments::where_paired(call, 1)?)),
    F::aggregate("regr_avgy", "regr_avgy(y, x)", "The mean of y over the pairs without a NULL.", |call| sum::avg(moments::where_paired(call, 0)?)),

    F::aggregate("percentile", "percentile(integer, p | array(p, ...))", "The exact percentile, interpolated between neighbours; p is from 0 to 1.", percentile::of_integers),
    F::aggregate("percentile_cont", "percentile_cont(p) WITHIN GROUP (ORDER BY x)", "The exact percentile, interpolated between neighbours.", percentile::continuous),
    F::aggregate("percentile_disc", "percentile_disc(p) WITHIN GROUP (ORDER BY x)", "The first value at or after the percentile.", percentile::discrete),
    F::aggregate("percentile_approx", "percentile_approx(x, p | array(p, ...)[, bins])", "A percentile read from a histogram, of 10,000 bins by default.", percentile::approximate),
    F::aggregate("histogram_numeric", "histogram_numeric(x, bins)", "The centre x and height y of each bin of a histogram.", histogram::numeric),
    F::aggregate("ngrams", "ngrams(words, n, k[, precision])", "The k most frequent runs of n words, with their estimated counts.", ngrams::plain),
    F::aggregate("context_ngrams", "context_ngrams(words, context, k[, precision])", "The k most frequent ways to fill the NULLs of the context.", ngrams::in_context),

    F::aggregate("rank", "rank(a, ...) WITHIN GROUP (ORDER BY x, ...)", "The rank that such a row would have.", hypothetical::rank),
    F::aggregate("dense_rank", "dense_rank(a, ...) WITHIN GROUP (ORDER BY x, ...)", "The rank without gaps that such a row would have.", hypothetical::dense_rank),
    F::aggregate("percent_rank", "percent_rank(a, ...) WITHIN GROUP (ORDER BY x, ...)", "The share of the rows that such a row would follow.", hypothetical::percent_rank),
    F::aggregate("cume_dist", "cume_dist(a, ...) WITHIN GROUP (ORDER BY x, ...)", "The share of the rows, itself included, that such a row would follow or equal.", hypothetical::cume_dist),
];
