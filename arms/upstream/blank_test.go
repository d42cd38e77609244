package upstream

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
)

const heldKey = "sk-held/0123456789"

// keyHolders are the ways in which a server may hold a key.
func keyHolders(t *testing.T, handler http.HandlerFunc) map[string]*testClient {
	url := serve(t, handler)
	return map[string]*testClient{
		"variable": newTestClient(t, arms.Providers{"own": {URL: url, APIKeyEnv: "KEY"}}, map[string]string{"KEY": heldKey}),
		"key":      newTestClient(t, arms.Providers{"own": {URL: url + "?key=" + heldKey}}, nil),
		"token":    newTestClient(t, arms.Providers{"own": {URL: url + "?api-version=1&access_token=" + strings.ReplaceAll(heldKey, "/", "%2F")}}, nil),
	}
}

func TestAKeyInTheURLIsHeldLikeAnyOther(t *testing.T) {
	for name, b := range keyHolders(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(fmt.Sprint(r.Header), "caller-key") {
			t.Error("the caller's key was sent on")
		}
		sendJSON(w, http.StatusOK, answered)
	}) {
		b.from.Header = http.Header{"X-Goog-Api-Key": {"caller-key"}}
		_, err := b.PassThrough(b.experiment.Alone(), dialect.Recognise(http.MethodDelete, "/v1/files/f1"), nil, b.from)
		if o := b.call(chatPath, wholeBody); statusOf(err) != http.StatusForbidden || o.Ending != arms.OK {
			t.Errorf("%s: deleting a file gave %v, and a call %s", name, err, o.Ending)
		}
	}
	if p := (arms.Provider{URL: "https://provider.invalid/?api-version=1&keyspace=a"}); !p.ForwardsKey() {
		t.Error("a plain parameter is taken for a key")
	}
}

func TestAHeldKeyIsBlankedFromEveryReply(t *testing.T) {
	echo := fmt.Sprintf(`{"error":{"message":"bad key %s or %s"}}`, heldKey, strings.ReplaceAll(heldKey, "/", `\/`))
	for name, b := range keyHolders(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Echo", r.URL.String()+r.Header.Get("Authorization"))
		switch r.Header.Get("Reply") {
		case "stream":
			sendEvents(w, word, "data: "+echo+"\n\n")
		case "gzip":
			w.Header().Set("Content-Encoding", "gzip")
			z := gzip.NewWriter(w)
			_, _ = io.WriteString(z, echo)
			z.Close()
		default:
			sendJSON(w, http.StatusUnauthorized, echo)
		}
	}) {
		for _, reply := range []string{"error", "stream", "gzip"} {
			b.from.Header = http.Header{"Reply": {reply}}
			models, err := b.PassThrough(b.experiment.Alone(), dialect.Recognise(http.MethodGet, "/v1/models"), nil, b.from)
			if err != nil {
				t.Fatal(err)
			}
			passed := new(outcome)
			models.Do(t.Context(), passed)
			for _, o := range []*outcome{b.call(chatPath, streamBody), passed} {
				if seen := fmt.Sprint(o.header, &o.body, o.Problem); strings.Contains(seen, "0123456789") || !strings.Contains(seen, "bad key ****") {
					t.Errorf("%s, %s: %s", name, reply, seen)
				}
			}
		}
	}
}

func TestBlankingHoldsBackOnlyTheStartOfAKey(t *testing.T) {
	text := "sk-sk-held" + heldKey + heldKey + " sk-he"
	want := strings.ReplaceAll(text, heldKey, strings.Repeat("*", len(heldKey)))
	for _, source := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text)), iotest.DataErrReader(strings.NewReader(text))} {
		if err := iotest.TestReader(&blanker{secrets: newSecrets(heldKey, "sk"), source: source}, []byte(want)); err != nil {
			t.Error(err)
		}
	}
	b := &blanker{secrets: newSecrets(heldKey), source: io.MultiReader(strings.NewReader(word), iotest.ErrReader(iotest.ErrTimeout))}
	if n, err := b.Read(make([]byte, 1000)); n != len(word) || err != nil {
		t.Errorf("the first read gave %d bytes of an event of %d: %v", n, len(word), err)
	}
}
