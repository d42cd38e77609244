package testenv

import (
	"os"
	"testing"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// Creating the same table twice fails unless each URL is a place of its own.
func createTwice(t *testing.T) {
	for range 2 {
		execute(t, DatabaseURL(t), "CREATE TABLE calls (id text)")
	}
}

func TestEachURLIsEmpty(t *testing.T) { createTwice(t) }

func TestEachURLOfANamedDatabaseIsEmpty(t *testing.T) {
	t.Setenv(externalVariable, DatabaseURL(t))
	createTwice(t)
}
