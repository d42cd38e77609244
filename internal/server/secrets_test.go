package server_test

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/internal/scripted"
	"github.com/tailgate-ab/tailgate/internal/servertest"
)

const (
	secret = "MARKED-SECRET"
	// tracer is a unit. It is stored, which shows that the search can find something.
	tracer = "MARKED-UNIT"
)

// Every text that belongs to the user is marked: S stands for the secret.
var markedRequests = map[string]string{
	"/chat/completions":                      `{"model":"m","stream":STREAM,"messages":[{"role":"system","content":"S"},{"role":"user","content":"S"}]}`,
	"/openai/deployments/m/chat/completions": `{"stream":STREAM,"messages":[{"role":"user","content":"S"}]}`,
	"/completions":                           `{"model":"m","stream":STREAM,"prompt":"S"}`,
	"/responses":                             `{"model":"m","stream":STREAM,"instructions":"S","input":"S"}`,
	"/v1/messages":                           `{"model":"m","stream":STREAM,"max_tokens":9,"system":"S","messages":[{"role":"user","content":"S"}]}`,
	"/v1beta/models/m:generateContent":       `{"systemInstruction":{"parts":[{"text":"S"}]},"contents":[{"parts":[{"text":"S"}]}]}`,
	"/v1beta/models/m:streamGenerateContent": `{"contents":[{"parts":[{"text":"S"}]}]}`,
	"/embeddings":                            `{"model":"m","input":"S"}`,
}

// faults are the ways in which a provider can fail, each repeating the secret.
var faults = map[string]http.HandlerFunc{
	"none": scripted.New(func(scripted.Request) scripted.Reply { return scripted.Reply{OutputTokens: 3} }).ServeHTTP,
	"status": func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error":{"message":"bad key `+secret+`"}}`, http.StatusUnauthorized)
	},
	"error event": func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: {%s\n\nevent: error\ndata: {\"type\":\"error\",\"error\":{\"message\":%[1]q}}\n\n", secret)
	},
	"not HTTP": func(w http.ResponseWriter, _ *http.Request) {
		if connection, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprintf(connection, "%s\r\n\r\n", secret)
			connection.Close()
		}
	},
	"bad gzip": func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		fmt.Fprint(w, secret)
	},
	"redirect": func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/?key="+secret, http.StatusTemporaryRedirect)
	},
	"hang": func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		select {
		case <-r.Context().Done():
		case <-time.After(3 * time.Second): // a call that passes through has no experiment's timeout
		}
	},
}

func TestNoKeyOrPromptIsStoredOrLogged(t *testing.T) {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { faults[r.Header.Get("Fault")](w, r) }))
	defer provider.Close()
	gone := httptest.NewServer(nil)
	gone.Close()
	var log strings.Builder
	s := servertest.Start(t, servertest.Options{Log: &log, Env: map[string]string{"KEY": secret}, Config: fmt.Sprintf(`
providers: {callers: {url: %q}, servers: {url: %[1]q, api_key_env: KEY}, gone: {url: %q}}
experiments:
  - {name: callers, provider: callers, timeout: 300ms, arms: [{name: a, system: Be brief.}]}
  - {name: servers, provider: servers, timeout: 300ms, arms: [{name: a, system_replace: {find: absent, with: x}}]}
  - {name: gone, provider: gone, arms: [{name: a}]}`, provider.URL, gone.URL)})

	conn, err := pgx.Connect(t.Context(), s.DatabaseURL)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	execute := func(statement string) {
		if _, err := conn.Exec(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
	execute("BEGIN; LOCK TABLE calls") // so that the journal keeps its records until it has been searched

	var requests sync.WaitGroup
	for _, experiment := range []string{"callers", "servers", "gone", "missing"} {
		for path, template := range markedRequests {
			streamed := strings.NewReplacer("STREAM", "true", `"S"`, `"`+secret+`"`).Replace(template)
			for fault := range faults {
				requests.Go(func() {
					for _, body := range []string{streamed, strings.Replace(streamed, "true", "false", 1), streamed[:len(streamed)-1]} {
						s.Do(t, "POST", "/x/"+experiment+path+"?alt=sse&key="+secret, body, "Fault", fault, "Tailgate-Unit", tracer,
							"Authorization", "Bearer "+secret, "X-Api-Key", secret, "Api-Key", secret, "X-Goog-Api-Key", secret)
					}
				})
			}
		}
	}
	requests.Wait()
	s.Do(t, "POST", "/v1/traces", `{"resourceSpans":[{"scopeSpans":[{"spans":[{"name":"`+secret+`","status":{"code":2,"message":"`+secret+`"},"attributes":[
		{"key":"gen_ai.operation.name","value":{"stringValue":"chat"}},{"key":"gen_ai.input.messages","value":{"stringValue":"`+secret+`"}},
		{"key":"feature_flag.key","value":{"stringValue":"gone"}},{"key":"feature_flag.result.variant","value":{"stringValue":"a"}}]}]}]}]}`)

	places := map[string]string{"journal": filesIn(t, s.DataDir), "metrics": s.Do(t, "GET", "/metrics", "").Body}
	execute("ROLLBACK")
	if err := s.Running.Stop(); err != nil {
		t.Fatal(err)
	}
	places["tables"], places["log"] = tablesOf(t, conn), log.String()
	for place, text := range places {
		for _, spelling := range []string{secret, fmt.Sprintf("%x", secret)} {
			if at := strings.Index(text, spelling); at >= 0 {
				t.Errorf("the secret is in the %s: %q", place, text[max(0, at-200):at+len(spelling)])
			}
		}
	}
	for place, trace := range map[string]string{"journal": tracer, "tables": tracer, "metrics": `ending="timeout"`} {
		if !strings.Contains(places[place], trace) {
			t.Errorf("the %s that was searched holds no sign of the calls", place)
		}
	}
}

func filesIn(t *testing.T, dir string) string {
	var all []byte
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // a folder has none
		all = append(all, data...)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return string(all)
}

func tablesOf(t *testing.T, conn *pgx.Conn) string {
	texts := func(query string) []string {
		rows, _ := conn.Query(t.Context(), query)
		values, err := pgx.CollectRows(rows, pgx.RowTo[string])
		if err != nil {
			t.Fatal(err)
		}
		return values
	}
	var all []string
	for _, table := range texts("SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = current_schema()") {
		all = append(all, texts("SELECT r::text FROM "+table+" AS r")...)
	}
	return strings.Join(all, "\n")
}
