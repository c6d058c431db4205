// River's side of the benchmark: river fill|work|enqueue URL MESSAGES CONCURRENCY
package main

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

type order struct {
	N    int    `json:"n"`
	Note string `json:"note"`
}

func (order) Kind() string { return "order" }

func newOrder(n int) order {
	var note strings.Builder
	for i := range 62 {
		fmt.Fprintf(&note, "%016x", uint64(n+i+1)*0x9e3779b97f4a7c15)
	}
	return order{N: n, Note: note.String()}
}

type worker struct {
	river.WorkerDefaults[order]
	pool *pgxpool.Pool
}

// Work completes the job in the transaction that writes its effect.
func (w *worker) Work(ctx context.Context, job *river.Job[order]) error {
	return pgx.BeginFunc(ctx, w.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "insert into effects (message) values ($1)", job.Args.N); err != nil {
			return err
		}
		_, err := river.JobCompleteTx[*riverpgxv5.Driver](ctx, tx, job)
		return err
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	ctx := context.Background()
	mode, count, concurrency := os.Args[1], must(strconv.Atoi(os.Args[3])), must(strconv.Atoi(os.Args[4]))
	config := must(pgxpool.ParseConfig(os.Args[2]))
	config.MaxConns = int32(concurrency + 4)
	pool := must(pgxpool.NewWithConfig(ctx, config))
	driver, quiet := riverpgxv5.New(pool), slog.New(slog.DiscardHandler)
	must(must(rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})).Migrate(ctx, rivermigrate.DirectionUp, nil))

	workers := river.NewWorkers()
	river.AddWorker(workers, &worker{pool: pool})
	// It fetches at most MaxWorkers jobs once each cooldown, so the defaults would cap its rate.
	client := must(river.NewClient(driver, &river.Config{
		FetchCooldown: 10 * time.Millisecond,
		Logger:        quiet,
		Queues:        map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 500}},
		Workers:       workers,
	}))

	switch mode {
	case "fill":
		jobs := make([]river.InsertManyParams, count)
		for n := range jobs {
			jobs[n].Args = newOrder(n)
		}
		must(client.InsertManyFast(ctx, jobs))
	case "work":
		if err := client.Start(ctx); err != nil {
			log.Fatal(err)
		}
		<-client.Stopped()
	case "enqueue":
		var next atomic.Int64
		var callers sync.WaitGroup
		started := time.Now()
		for range 64 {
			callers.Go(func() {
				for n := int(next.Add(1)); n <= count; n = int(next.Add(1)) {
					must(client.Insert(ctx, newOrder(n), nil))
				}
			})
		}
		callers.Wait()
		fmt.Println(float64(count) / time.Since(started).Seconds())
	default:
		log.Fatalf("unknown mode %q", mode)
	}
}
