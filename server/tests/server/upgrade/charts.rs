//! Release 0.1.0 kept history only for each tenant.

use sqlx::Executor;

use super::released::Released;

#[tokio::test]
async fn the_charts_of_all_tenants_have_the_week_before_the_upgrade() {
    let shop = Released::restore().await;
    let history = "delete from postroom.history;
        insert into postroom.history (tenant, minute, kind, queue, accepted, completed, failed)
        select tenant, date_trunc('minute', now() - age), 'receipt', 'charted', 3, 2, 1
        from unnest('{acme,globex}'::text[]) tenant, unnest('{5 min,6 min,5 hours,3 days,9 days}'::interval[]) age";
    shop.superuser().await.execute(history).await.unwrap();

    shop.owner.run("migrate").await.ok();

    for (window, accepted) in [("hour", 12), ("day", 18), ("week", 24)] {
        let traffic = shop.service.run(&format!("traffic --consumer charted --window {window} --json")).await.json();
        assert_eq!((&traffic["total"]["accepted"], traffic["total"]["waiting"].is_null()), (&accepted.into(), true));
    }
}
