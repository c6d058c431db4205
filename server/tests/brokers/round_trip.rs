use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sqlx::PgPool;

use crate::node::Node;
use crate::server::Server;

/// Events go out in waves, and each wave meets a fault while it is on its way.
const FAULTS: [Fault; 5] = [Fault::Sender, Fault::Receiver, Fault::Broker, Fault::Receiver, Fault::Sender];

/// How long the effects may stand still before the test gives up.
const PATIENCE: Duration = Duration::from_secs(180);

/// The effects have no unique key, so a double one shows.
const APPLICATION: &str = "
    create table effect (position bigserial, tenant text, aggregate text, number integer);

    create function record(m postroom.message) returns void language sql
    begin atomic
        insert into effect (tenant, aggregate, number)
        select m.tenant, body ->> 'order', (body ->> 'number')::integer
        from (select convert_from(m.body, 'UTF8')::json) decoded (body);
    end;
";

/// Short, so that the leases of a killed process run out soon.
const POLICY: &str = "deadline = '3s'\nfirst_backoff = '100ms'\nmax_backoff = '1s'\nmax_attempts = 1000";

pub struct Broker {
    pub server: Server,
    /// The keys that are particular to the broker.
    pub source: String,
    pub destination: String,
    pub survives_restart: bool,
    pub keeps_order: bool,
}

#[derive(Clone, Copy)]
enum Fault {
    Sender,
    Receiver,
    Broker,
}

struct Line {
    sender: Node,
    receiver: Node,
}

pub async fn round_trip(mut broker: Broker) -> Result<()> {
    let full = std::env::var("POSTROOM_TEST_FULL").is_ok_and(|value| value == "1");
    let total: i64 = if full { 5000 } else { 600 };
    let wave = total / FAULTS.len() as i64;
    let mut line = Line::start(&broker).await?;

    for (sent, fault) in (0..).step_by(wave as usize).zip(FAULTS) {
        emit(line.sender.database.pool(), sent + 1, sent + wave).await?;
        line.wait_for("select count(*) from effect", sent + wave / 10).await?;
        match fault {
            Fault::Sender => line.sender.restart().await?,
            Fault::Receiver => line.receiver.restart().await?,
            Fault::Broker if broker.survives_restart => broker.server.restart()?,
            Fault::Broker => {}
        }
    }
    line.wait_for("select count(distinct number) from effect", total).await?;

    // Whatever the sender has yet to send again has its chance to become a second effect.
    line.wait_for_the_sender(total).await?;
    emit(line.sender.database.pool(), total + 1, total + 50).await?;
    line.wait_for("select count(distinct number) from effect", total + 50).await?;

    let effects = line.receiver.database.pool();
    assert_eq!(count(effects, "select count(*) from effect").await?, total + 50);
    let misplaced = "select count(*) from effect where tenant <> 'tenant ' || number % 5";
    assert_eq!(count(effects, misplaced).await?, 0);
    if broker.keeps_order {
        let overtaken = "
            select count(*) from (
                select number < lag(number) over (partition by tenant, aggregate order by position) from effect
            ) steps (backwards)
            where backwards";
        assert_eq!(count(effects, overtaken).await?, 0);
    }
    line.report(broker.server.kind, total).await
}

impl Line {
    async fn start(broker: &Broker) -> Result<Self> {
        let Broker { server: Server { kind, .. }, source, destination, .. } = broker;
        let sending = format!("[[destination]]\nname = 'default'\nkind = '{kind}'\n{POLICY}\n{destination}");
        let receiving = format!(
            "[[consumer]]\nname = 'record'\nfunction = 'public.record'\n{POLICY}
             [[source]]\nname = 'orders'\nkind = '{kind}'\nconsumers = ['record']\n{source}"
        );
        let mut line = Self { sender: Node::new(&sending).await?, receiver: Node::new(&receiving).await? };
        sqlx::raw_sql(APPLICATION).execute(line.receiver.database.pool()).await?;
        line.sender.restart().await?;
        line.receiver.restart().await?;
        Ok(line)
    }

    async fn wait_for(&mut self, query: &'static str, at_least: i64) -> Result<()> {
        let effects = self.receiver.database.pool().clone();
        self.wait(&effects, query, at_least).await
    }

    async fn wait_for_the_sender(&mut self, total: i64) -> Result<()> {
        let outbox = PgPool::connect(self.sender.database.superuser_url()).await?;
        self.wait(&outbox, "select count(*) from postroom.outcome where state = 'COMPLETED'", total).await
    }

    async fn wait(&mut self, pool: &PgPool, query: &'static str, at_least: i64) -> Result<()> {
        let (mut reached, mut since) = (0, Instant::now());
        while reached < at_least {
            tokio::time::sleep(Duration::from_millis(10)).await;
            self.sender.check_alive()?;
            self.receiver.check_alive()?;
            let now = count(pool, query).await?;
            if now > reached {
                (reached, since) = (now, Instant::now());
            }
            ensure!(
                since.elapsed() < PATIENCE,
                "stuck at {reached} of {at_least}\nsender:\n{}\nreceiver:\n{}",
                self.sender.log(),
                self.receiver.log()
            );
        }
        Ok(())
    }

    /// Says how much the faults stirred up, for whoever runs this with `--nocapture`.
    async fn report(&self, kind: &str, total: i64) -> Result<()> {
        let outbox = PgPool::connect(self.sender.database.superuser_url()).await?;
        let inbox = PgPool::connect(self.receiver.database.superuser_url()).await?;
        let cut_short = count(&outbox, "select count(*) from postroom.attempt").await?;
        let repeated = count(&inbox, "select count(distinct id) from postroom.duplicate").await?;
        println!("{kind}: {total} events, {cut_short} failed or crashed sends, {repeated} delivered again");
        Ok(())
    }
}

/// Numbered events, dealt out over fifty aggregates of five tenants.
async fn emit(pool: &PgPool, first: i64, last: i64) -> Result<()> {
    sqlx::query(
        "select postroom.emit('tenant ' || n % 5, 'order', (n % 50)::text, 'order.changed',
                              json_build_object('order', n % 50, 'number', n))
         from generate_series($1, $2) n",
    )
    .bind(first)
    .bind(last)
    .execute(pool)
    .await?;
    Ok(())
}

async fn count(pool: &PgPool, query: &'static str) -> Result<i64> {
    Ok(sqlx::query_scalar(query).fetch_one(pool).await?)
}
