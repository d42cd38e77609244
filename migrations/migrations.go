// Package migrations holds the database schema and brings a database up to it.
package migrations

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"time"

	"github.com/golang-migrate/migrate/v4"
	"github.com/golang-migrate/migrate/v4/database"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

//go:embed *.sql
var files embed.FS

const (
	lockNotAvailable = "55P03"
	retryPause       = time.Second
)

// Up applies the migrations that the database lacks, all or none. Several servers
// may call it at once. It refuses a schema from a later version of Tailgate. While
// a table that must change is busy, it waits without keeping running servers from it.
func Up(ctx context.Context, conn *pgx.Conn) error {
	for first := true; ; first = false {
		err := run(ctx, conn, files, up)
		if failure, ok := errors.AsType[*pgconn.PgError](err); !ok || failure.Code != lockNotAvailable {
			return err
		}
		if first {
			slog.Warn("waiting to migrate the schema until a long transaction, such as an import, export or backup, has ended")
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(retryPause):
		}
	}
}

func up(m *migrate.Migrate) error {
	// One at a time: after a failure, m.Up would leave a goroutine behind for each that follows.
	err := m.Steps(1)
	for err == nil {
		err = m.Steps(1)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	err = m.Up()                        // nothing is left to apply, but it tells an unknown version from the latest
	if errors.Is(err, fs.ErrNotExist) { // no file has the database's version
		version, _, _ := m.Version()
		return fmt.Errorf("its schema is version %d, newer than this build of Tailgate knows: upgrade Tailgate", version)
	}
	return err
}

// The version has a table of its own, since another program in the same database
// may use schema_migrations.
const takeTurn = `
	SELECT pg_advisory_xact_lock(hashtext('tailgate_migrations'));
	DO $$ BEGIN
		IF NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'tailgate_migrations') THEN
			CREATE TABLE tailgate_migrations AS SELECT -1::bigint AS version;
		END IF;
	END $$`

func run(ctx context.Context, conn *pgx.Conn, scripts fs.FS, job func(*migrate.Migrate) error) error {
	source, err := iofs.New(scripts, ".")
	if err != nil {
		return err
	}
	return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, takeTurn); err != nil {
			return err
		}
		m, err := migrate.NewWithInstance("iofs", source, "postgres", &driver{ctx: ctx, tx: tx})
		if err == nil {
			err = job(m)
		}
		if errors.Is(err, migrate.ErrNoChange) {
			return nil
		}
		return err
	})
}

// driver has golang-migrate work inside one transaction. Its own drivers mark the
// version dirty, which leaves a server killed midway unable to start, and take a
// session's lock, which a pooler such as PgBouncer may never release.
type driver struct {
	database.Driver // Open, Close and Drop are not used
	ctx             context.Context
	tx              pgx.Tx
}

func (*driver) Lock() error   { return nil }
func (*driver) Unlock() error { return nil }

func (d *driver) Version() (version int, dirty bool, err error) {
	err = d.tx.QueryRow(d.ctx, `SELECT version FROM tailgate_migrations`).Scan(&version)
	return version, false, err
}

func (d *driver) SetVersion(version int, _ bool) error {
	_, err := d.tx.Exec(d.ctx, `UPDATE tailgate_migrations SET version = $1`, version)
	return err
}

func (d *driver) Run(script io.Reader) error {
	text, err := io.ReadAll(script)
	if err == nil {
		_, err = d.tx.Exec(d.ctx, string(text))
	}
	return err
}
