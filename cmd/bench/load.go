package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailgate-ab/tailgate/internal/scripted"
)

// workload is a number of connections, each making one call after another.
type workload struct {
	dialect     dialect
	opener      *dialect // if set, each call follows one like this, in a turn with an id
	answer      answer
	promptBytes int
	connections int
	ramp        time.Duration // over which the connections begin
	callsEach   int
	duration    time.Duration // after which a connection that has made its calls makes no more
	// shared, if set, carries all the calls in place of a connection for each, as a proxy's HTTP/2 does.
	shared http.RoundTripper
}

// firstTokens are the times from sending each call to its first token.
type firstTokens []time.Duration

func (f firstTokens) percentile(q float64) float64 {
	return ms(slices.Sorted(slices.Values(f))[int(math.Ceil(q*float64(len(f))))-1])
}

// run stops at the first call that fails or is incomplete.
func (w workload) run(ctx context.Context, baseURL string) (firstTokens, error) {
	path, body := w.dialect.request(w.answer, w.promptBytes)
	bodies := [][]byte{body}
	if w.opener != nil {
		_, first := w.opener.request(w.answer, w.promptBytes)
		bodies = [][]byte{first, body}
	}
	var (
		mu    sync.Mutex
		times firstTokens
	)
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for i := range w.connections {
		group.Go(func() error {
			time.Sleep(w.ramp * time.Duration(i) / time.Duration(w.connections))
			own := &http.Transport{DisableCompression: true}
			defer own.CloseIdleConnections()
			client := &http.Client{Timeout: time.Minute, Transport: cmp.Or[http.RoundTripper](w.shared, own)}
			for made := 0; made < max(w.callsEach, 1) || time.Since(start) < w.duration; made++ {
				header := http.Header{"Content-Type": {"application/json"}, "Tailgate-Unit": {"user-" + strconv.Itoa(rand.IntN(100_000))}}
				if w.opener != nil {
					header.Set("Tailgate-Turn", strconv.FormatUint(rand.Uint64(), 36))
				}
				for _, body := range bodies {
					ttft, err := w.call(ctx, client, baseURL+path, header, body)
					if err != nil {
						return err
					}
					mu.Lock()
					times = append(times, ttft)
					mu.Unlock()
				}
			}
			return nil
		})
	}
	err := group.Wait()
	return times, err
}

func (w workload) call(ctx context.Context, client *http.Client, url string, header http.Header, body []byte) (ttft time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header = header
	start := time.Now()
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		complaint, _ := io.ReadAll(io.LimitReader(response.Body, 300))
		return 0, fmt.Errorf("%s: %s", response.Status, complaint)
	}
	tokens, ended, end, lines := 0, false, []byte(w.dialect.end), bufio.NewScanner(response.Body)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() { // parsing would take CPU from the proxy under test
		if tokens += bytes.Count(lines.Bytes(), []byte(scripted.Word)); tokens > 0 && ttft == 0 {
			ttft = time.Since(start)
		}
		ended = ended || bytes.Contains(lines.Bytes(), end)
	}
	if lines.Err() == nil && (!ended || tokens < w.answer.tokens) {
		return 0, fmt.Errorf("an answer in %s was cut short, with %d of %d tokens", w.dialect.name, tokens, w.answer.tokens)
	}
	return ttft, lines.Err()
}
