use postroom::admin::Rights;
use postroom::testing::{Probe, TestDatabase};
use postroom::{Postroom, Tenant};
use postroom_example_orders::{Payment, SCHEMA, billing, place_order, receive_payment};

use crate::narrow_login;

#[tokio::test]
async fn a_payment_that_arrives_twice_is_counted_once() -> anyhow::Result<()> {
    let db = TestDatabase::create().await?;
    let url = narrow_login(&db, Rights::default().accept("payments").consume("billing").emit()).await?;
    let (postroom, acme) = (Postroom::connect(&url).await?, "acme".parse::<Tenant>()?);
    sqlx::raw_sql(SCHEMA).execute(postroom.pool()).await?;
    let order = place_order(&postroom, &acme, 100).await?;

    let mut receipts = Vec::new();
    for (id, cents) in [("pay_1", 60), ("pay_1", 60), ("pay_2", 40)] {
        receipts.push(receive_payment(&postroom, &acme, &Payment { id: id.into(), order, cents }).await?.id);
    }
    Probe::new(&postroom, acme.clone()).drain(postroom.worker().consumer(billing()), &receipts).await?;

    assert_eq!(sqlx::query_scalar::<_, i64>("select paid from orders").fetch_one(postroom.pool()).await?, 100);
    let probe = Probe::new(&db.postroom().await?, acme);
    let events: Vec<_> = probe.events().await?.into_iter().map(|event| event.event_type.to_string()).collect();
    assert_eq!(events, ["order.placed", "order.paid"]);
    Ok(())
}
