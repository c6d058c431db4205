create table effects (n bigserial, message bigint);

create table hot (n integer primary key, total integer not null);
insert into hot select generate_series(0, 19), 0;
