//! What `accept` and `emit` refuse, in Rust and in SQL.

use std::collections::BTreeMap;

use postroom::{Error, NewReceipt, Payload};

use crate::kit::*;

#[test]
fn a_bad_name_is_refused_with_its_field_and_limits_count_bytes() {
    for (field, limit) in
        [("tenant", 128), ("source", 128), ("consumer", 128), ("event_type", 128), ("message_id", 256)]
    {
        let with = |value: &str| {
            let of = |name| if name == field { value } else { "x" };
            let receipt = NewReceipt::builder().tenant(of("tenant")).source(of("source")).consumer(of("consumer"));
            receipt.message_id(of("message_id")).event_type(of("event_type")).payload(Payload::raw_json("1")).build()
        };
        assert!(with(&"é".repeat(limit / 2)).is_ok());
        for bad in [String::new(), "é".repeat(limit / 2) + "x", "a\0b".into()] {
            assert_eq!(field_of(with(&bad)), field);
        }
    }
    assert_eq!(field_of(receipt!("_system", "m1").build()), "tenant");
    assert_eq!(field_of(receipt!("acme", "m1").schema_version(0).build()), "schema_version");
    assert_eq!(
        field_of(receipt!("acme", "m1").headers(BTreeMap::from([("a".into(), "\0".into())])).build()),
        "headers"
    );
    assert!(matches!(receipt!("acme", "m1", vec![b'1'; (4 << 20) + 1]).build(), Err(Error::TooLarge { .. })));
}

#[tokio::test]
async fn sql_refuses_bad_input_with_its_field_and_stores_nothing() -> Result<()> {
    let world = World::new().await?;
    for (field, arguments) in [
        ("tenant", "'', 's', 'c', 'm', 't', '1'"),
        ("tenant", "'_system', 's', 'c', 'm', 't', '1'"),
        ("tenant", "null, 's', 'c', 'm', 't', '1'"),
        ("source", "'a', repeat('é', 64) || 'x', 'c', 'm', 't', '1'"),
        ("consumer", "'a', 's', '', 'm', 't', '1'"),
        ("message_id", "'a', 's', 'c', repeat('é', 129), 't', '1'"),
        ("event_type", "'a', 's', 'c', 'm', null, '1'"),
        ("payload", "'a', 's', 'c', 'm', 't', null"),
        ("payload", "'a', 's', 'c', 'm', 't', to_json(repeat('x', 4194304))"),
        ("body", "'a', 's', 'c', 'm', 't', '1', body => 'x'"),
        ("ordering_key", "'a', 's', 'c', 'm', 't', '1', ordering_key => ''"),
        ("not_before", "'a', 's', 'c', 'm', 't', '1', not_before => 'infinity'"),
        ("headers", r#"'a', 's', 'c', 'm', 't', '1', headers => '{"a": ["b"]}'"#),
        ("headers", "'a', 's', 'c', 'm', 't', '1', headers => '[]'"),
    ] {
        assert_eq!(
            field_of(world.sql(format!("select postroom.accept({arguments})")).await.map_err(Into::into)),
            field
        );
    }
    assert_eq!(world.count("postroom.envelope").await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_bad_event_is_refused_with_its_field() -> Result<()> {
    let world = World::new().await?;
    assert_eq!(field_of(event!("", "{}").build()), "aggregate_id");
    assert_eq!(field_of(event!("7", "{").build()), "payload");
    for (field, arguments) in [
        ("tenant", "null, 'order', '7', 't', '1'"),
        ("aggregate_type", "'acme', '', '7', 't', '1'"),
        ("aggregate_id", "'acme', 'order', null, 't', '1'"),
        ("destination", "'acme', 'order', '7', 't', '1', destination => ''"),
        ("payload", "'acme', 'order', '7', 't', body => 'x', destination => 'cdc'"),
        ("aggregate_type", "'acme', 'order line', '7', 't', '1', destination => 'cdc'"),
        ("not_before", "'acme', 'order', '7', 't', '1', destination => 'cdc', not_before => now()"),
    ] {
        assert_eq!(field_of(world.sql(format!("select postroom.emit({arguments})")).await.map_err(Into::into)), field);
    }
    Ok(())
}
