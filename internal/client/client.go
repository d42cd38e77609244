// Package client speaks to a server's API for the command line.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/report"
)

// Client calls one server.
type Client struct {
	server, token string
	http          *http.Client
}

// New returns a client. A server without a scheme is taken to speak plain HTTP.
func New(server, token string) *Client {
	if !strings.Contains(server, "://") {
		server = "http://" + server
	}
	// The token must not follow a redirect.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{server: strings.TrimRight(server, "/"), token: strings.TrimSpace(token), http: &http.Client{CheckRedirect: stay}}
}

// Server returns the server's URL.
func (c *Client) Server() string { return c.server }

// Experiments returns all experiments.
func (c *Client) Experiments(ctx context.Context) ([]arms.Experiment, error) {
	var list struct {
		Experiments []arms.Experiment `json:"experiments"`
	}
	err := c.call(ctx, request{method: http.MethodGet}, &list)
	return list.Experiments, err
}

// Experiment returns one experiment.
func (c *Client) Experiment(ctx context.Context, name string) (*arms.Experiment, error) {
	var experiment arms.Experiment
	return &experiment, c.call(ctx, request{method: http.MethodGet, name: name}, &experiment)
}

// History returns the latest changes to an experiment, the last one first.
func (c *Client) History(ctx context.Context, name string, limit int) ([]arms.Event, error) {
	var history struct {
		Events []arms.Event `json:"events"`
	}
	err := c.call(ctx, request{method: http.MethodGet, name: name, path: "/history", query: url.Values{"limit": {strconv.Itoa(limit)}}}, &history)
	return history.Events, err
}

// Put creates or updates an experiment. A dry run only says what would change.
// An experiment that was read from the server is refused if it has changed since.
func (c *Client) Put(ctx context.Context, experiment *arms.Experiment, dryRun bool) (*arms.Saved, error) {
	return c.save(ctx, request{name: experiment.Name, version: experiment.Version, query: url.Values{"dry_run": {strconv.FormatBool(dryRun)}}}, experiment)
}

// SetState runs, pauses or finishes an experiment.
func (c *Client) SetState(ctx context.Context, name string, state arms.State, winner string) (*arms.Saved, error) {
	return c.save(ctx, request{name: name, path: "/state"}, arms.Status{State: state, Winner: winner})
}

// Delete removes an experiment with its calls.
func (c *Client) Delete(ctx context.Context, name string) error {
	return c.call(ctx, request{method: http.MethodDelete, name: name}, nil)
}

// Rebuild has the experiment's tallies counted again from its calls.
func (c *Client) Rebuild(ctx context.Context, name string) error {
	return c.call(ctx, request{method: http.MethodPost, name: name, path: "/rebuild"}, nil)
}

// Report returns a live report.
func (c *Client) Report(ctx context.Context, name string, query url.Values) (*report.Report, error) {
	var r report.Report
	return &r, c.call(ctx, request{method: http.MethodGet, name: name, path: "/report", query: query}, &r)
}

// Import stores all the calls of a stream of JSON Lines, or none, and returns
// how many were new.
func (c *Client) Import(ctx context.Context, name string, jsonl io.Reader) (int64, error) {
	var result struct {
		Added int64 `json:"added"`
	}
	err := c.call(ctx, request{method: http.MethodPost, name: name, path: "/import", body: jsonl, contentType: "application/jsonl"}, &result)
	return result.Added, err
}

// Export copies an experiment's calls to w.
func (c *Client) Export(ctx context.Context, name string, query url.Values, w io.Writer) error {
	body, err := c.send(ctx, request{method: http.MethodGet, name: name, path: "/calls", query: query})
	if err != nil {
		return err
	}
	defer body.Close()
	if _, err := io.Copy(w, body); err != nil {
		return fmt.Errorf("the export is incomplete: %w", err)
	}
	return nil
}

type request struct {
	method, name, path string
	query              url.Values
	body               io.Reader
	contentType        string
	version            int
}

func (c *Client) save(ctx context.Context, r request, body any) (*arms.Saved, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	r.method, r.body, r.contentType = http.MethodPut, bytes.NewReader(data), "application/json"
	var saved arms.Saved
	return &saved, c.call(ctx, r, &saved)
}

// call decodes the answer into reply, unless that is nil.
func (c *Client) call(ctx context.Context, r request, reply any) error {
	body, err := c.send(ctx, r)
	if err != nil {
		return err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(reply); err != nil && reply != nil {
		return fmt.Errorf("%s did not answer as a Tailgate server: %w", c.server, err)
	}
	return nil
}

func (c *Client) send(ctx context.Context, r request) (io.ReadCloser, error) {
	address := strings.TrimSuffix(c.server+"/api/v1/experiments/"+url.PathEscape(r.name), "/") + r.path
	req, err := http.NewRequestWithContext(ctx, r.method, address, r.body)
	if err != nil {
		return nil, fmt.Errorf("%q is not a server's URL: write it like http://127.0.0.1:8080", c.server)
	}
	req.URL.RawQuery = r.query.Encode()
	if r.body != nil {
		req.Header.Set("Content-Type", r.contentType)
	}
	if r.version != 0 {
		req.Header.Set("If-Match", strconv.Quote(strconv.Itoa(r.version)))
	}
	if c.token != "" {
		req.Header.Set("Tailgate-Token", c.token)
	}
	response, err := c.http.Do(req)
	if err != nil {
		return nil, c.unreachable(err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		return nil, c.refusal(response)
	}
	return response.Body, nil
}
