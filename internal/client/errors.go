package client

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
)

// refusal is the server's answer to a request that it did not carry out.
type refusal struct {
	Status int    `json:"status"`
	Detail string `json:"detail"`
	Errors []struct {
		Location string `json:"location"`
		Message  string `json:"message"`
	} `json:"errors"`
}

func (r *refusal) Error() string {
	text := r.Detail
	for _, fault := range r.Errors {
		if !strings.Contains(r.Detail, fault.Message) {
			text += fmt.Sprintf("\n  %s: %s", fault.Location, fault.Message)
		}
	}
	if r.Status == http.StatusUnauthorized || r.Status == http.StatusForbidden {
		text += " (commands read the token from TAILGATE_TOKEN)"
	}
	return text
}

// Unwrap gives the faulty field, so that a caller can point at its line in a file.
func (r *refusal) Unwrap() error {
	if len(r.Errors) != 1 {
		return nil
	}
	return &arms.FieldError{Field: strings.TrimPrefix(r.Errors[0].Location, "body."), Problem: r.Errors[0].Message}
}

// IsNotFound reports whether the server has no such experiment.
func IsNotFound(err error) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && refused.Status == http.StatusNotFound
}

func (c *Client) refusal(response *http.Response) error {
	var refused refusal
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&refused) != nil || refused.Detail == "" {
		return fmt.Errorf("%s answered %s, and not as a Tailgate server does", c.server, response.Status)
	}
	return &refused
}

func (c *Client) unreachable(err error) error {
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return fmt.Errorf("cannot reach a server at %s (%w): start one with 'tailgate serve', or set --server", c.server, failed.Err)
	}
	return cmp.Or(errors.Unwrap(err), err) // without the method and URL that url.Error adds
}
