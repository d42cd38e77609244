// Package migrations holds the database schema and brings a database up to it.
package migrations

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/golang-migrate/migrate/v4"
	"github.com/golang-migrate/migrate/v4/database"
	migratepgx "github.com/golang-migrate/migrate/v4/database/pgx/v5"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

//go:embed *.sql
var files embed.FS

// lockWait is how long a server waits for another one's migration.
const lockWait = time.Hour

// Up applies the migrations that the database lacks. Several servers may call it
// at once. It refuses a schema from a later version of Tailgate.
func Up(ctx context.Context, config *pgx.ConnConfig) error {
	return run(ctx, config, files, func(m *migrate.Migrate) error {
		err := m.Up()
		if errors.Is(err, fs.ErrNotExist) { // no file has the database's version
			version, _, _ := m.Version()
			return fmt.Errorf("its schema is version %d, newer than this build of Tailgate knows: upgrade Tailgate", version)
		}
		return err
	})
}

func run(ctx context.Context, config *pgx.ConnConfig, scripts fs.FS, job func(*migrate.Migrate) error) error {
	source, err := iofs.New(scripts, ".")
	if err != nil {
		return err
	}
	// golang-migrate takes no context, so cutting its connection is the way to stop it.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	db := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(_ context.Context, conn *pgx.Conn) error {
		socket := conn.PgConn().Conn()
		context.AfterFunc(ctx, func() { _ = socket.Close() })
		return nil
	}))
	defer db.Close()
	if err := db.PingContext(ctx); err != nil {
		return err
	}
	driver, err := migratepgx.WithInstance(db, &migratepgx.Config{})
	if err != nil {
		return errors.Join(ctx.Err(), err)
	}
	defer driver.Close()
	m, err := migrate.NewWithInstance("iofs", source, "postgres", &atomicDriver{Driver: driver})
	if err != nil {
		return err
	}
	m.LockTimeout = lockWait
	if err := job(m); err != nil && !errors.Is(err, migrate.ErrNoChange) {
		return errors.Join(ctx.Err(), err)
	}
	return nil
}

// atomicDriver commits a migration and its version together. golang-migrate
// alone marks the version dirty first, and a server killed at that point could
// not start again until someone had repaired the database by hand.
type atomicDriver struct {
	database.Driver
	next int
}

func (d *atomicDriver) SetVersion(version int, _ bool) error {
	d.next = version
	return nil
}

// Run sends one query, and Postgres runs all its statements in one transaction.
func (d *atomicDriver) Run(script io.Reader) error {
	note := "\n;DELETE FROM schema_migrations;"
	if d.next != database.NilVersion {
		note += fmt.Sprintf("INSERT INTO schema_migrations VALUES (%d, false);", d.next)
	}
	err := d.Driver.Run(io.MultiReader(script, strings.NewReader(note)))
	if failure, ok := errors.AsType[database.Error](err); ok {
		return fmt.Errorf("migration to version %d: %w", d.next, failure.OrigErr) // without the whole script
	}
	return err
}
