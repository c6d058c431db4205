use postroom::{Error, SecretKey};

use crate::kit::*;

fn key(digits: &[&str]) -> SecretKey {
    digits.iter().map(|digit| digit.repeat(64)).collect::<Vec<_>>().join(",").parse().unwrap()
}

#[tokio::test]
async fn after_a_rotation_every_encrypted_column_opens_without_the_old_key() -> Result<()> {
    let world = World::new().await?;
    let table = "create table postroom.later (tenant text, secret postroom.encrypted, old_secret postroom.encrypted)";
    world.as_superuser(format!("{table}; grant all on postroom.later to public")).await?;
    let secrets: Vec<_> = (0..1500).map(|n| key(&["a"]).encrypt(&tenant("acme"), n.to_string().as_bytes())).collect();
    let insert =
        "insert into postroom.later select 'acme', case when n % 4 > 0 then s end, case when n % 4 = 0 then s end
                  from unnest($1::bytea[]) with ordinality u (s, n)";
    sqlx::query(insert).bind(secrets).execute(world.pool()).await?;
    let reencrypt = async |digits: &[&str]| root_of(&world.postroom.with_secret_key(key(digits))).reencrypt().await;

    assert!(matches!(reencrypt(&["b"]).await, Err(Error::Setup(advice)) if advice.contains("list the key")));
    assert_eq!((reencrypt(&["b", "a"]).await?, reencrypt(&["b"]).await?), (1500, 0));

    let stored: Vec<Vec<u8>> = world.column("select coalesce(secret, old_secret)::bytea from postroom.later").await?;
    let open = |secret: &Vec<u8>| Ok(String::from_utf8(key(&["b"]).decrypt(&tenant("acme"), secret)?)?.parse()?);
    let mut opened = stored.iter().map(open).collect::<Result<Vec<u32>>>()?;
    opened.sort_unstable();
    assert_eq!(opened, (0..1500).collect::<Vec<_>>());
    Ok(())
}
