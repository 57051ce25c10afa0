//! Names and values written as HiveQL, so that they parse back to themselves.

pub fn name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn table(table: &skep_catalog::TableName) -> String {
    format!("{}.{}", name(&table.database), name(&table.table))
}

pub fn string(text: &str) -> String {
    let mut quoted = String::from("'");
    for c in text.chars() {
        match c {
            '\'' | '\\' => quoted.extend(['\\', c]),
            '\t' => quoted += "\\t",
            '\n' => quoted += "\\n",
            c if c.is_control() => quoted += &format!("\\u{:04X}", u32::from(c)),
            c => quoted.push(c),
        }
    }
    quoted + "'"
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use skep_hiveql::ast::{ExprKind, Literal};

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn any_string_parses_back(text in "[a0%_;'\"`\\\\\t\n\r\x01é-]{0,8}") {
            let parsed = skep_hiveql::parse_expression(&super::string(&text)).unwrap();
            prop_assert_eq!(&parsed.kind, &ExprKind::Literal(Literal::String(text)));
        }
    }
}
