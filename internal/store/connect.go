package store

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tailgate-ab/tailgate/migrations"
)

const (
	poolSize       = 4
	connectTimeout = 10 * time.Second
	closeWait      = 3 * time.Second
	// startWait lets a server and its Postgres be started together, as containers are.
	startWait = 30 * time.Second
)

func parseURL(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	// The parser's errors quote the URL. And a password with a bare @ or / may parse,
	// leaving its end in the host or database, which a failure to connect would name.
	if err != nil || strings.Contains(config.ConnConfig.Database, "@") ||
		strings.Contains(config.ConnConfig.Host, "@") && !strings.HasPrefix(config.ConnConfig.Host, "/") {
		return nil, errors.New("the database URL is not valid: write postgres://USER:PASSWORD@HOST:PORT/DATABASE " +
			"with special characters percent-encoded, and check its options and the files they name")
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = poolSize
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	// Every query is planned afresh: a plan kept from when a table was empty would
	// scan it. With no named statements, a pooler may also share the connections.
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	return config, nil
}

func migrate(ctx context.Context, config *pgx.ConnConfig) error {
	conn, err := connect(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	err = migrations.Up(ctx, conn)
	if sqlState(err) == duplicateTable {
		return errors.Join(err, errors.New("another program's table has that name: give Tailgate a database of its own, or a schema with search_path=NAME in the URL"))
	}
	return err
}

// connect waits a while for a Postgres that is not up yet, but not for one that refuses us.
func connect(ctx context.Context, config *pgx.ConnConfig) (*pgx.Conn, error) {
	for end, first := time.Now().Add(startWait), true; ; first = false {
		conn, err := pgx.ConnectConfig(ctx, config)
		if err == nil || !mayComeUp(err) || time.Now().After(end) {
			return conn, err
		}
		if first {
			slog.Warn("waiting for Postgres", "up_to", startWait.String(), "error", err)
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(startWait / 100):
		}
	}
}

func mayComeUp(err error) bool {
	if state := sqlState(err); state != "" {
		return state == cannotConnectNow
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
}
