package proxy

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/upstream"
)

const (
	// A shadow's copies in flight share roomBytes, and each takes at least leastCopyBytes: 256 at most.
	roomBytes, leastCopyBytes = 32 << 20, 128 << 10
	// Past freeReplyBytes each, a shadow's replies are read at readRate between
	// them. That is more than models write, and leaves a flood little of the CPU.
	freeReplyBytes, readRate, readBurst = 256 << 10, 16 << 20, 8 << 20
)

// Shadows holds what the copies of all shadows use, apart from users' calls.
type Shadows struct {
	client *upstream.Client
	began  time.Time
	copies sync.WaitGroup
	ctx    context.Context // of all copies, which outlive their requests
	cut    context.CancelCauseFunc

	mu      sync.Mutex
	byID    map[int64]*shadow
	counted bool // Count has succeeded, so a phase that it did not see is new
}

// shadow is one phase of one experiment.
type shadow struct {
	phase    int
	sent     int64 // by all servers, as far as this one knows
	inFlight int   // bytes
	reading  *rate.Limiter
	warnings rate.Sometimes
}

// NewShadows takes a client that nothing else uses. On a shared one, a copy that
// hung would keep a connection that a user's call must then open anew.
func NewShadows(client *upstream.Client) *Shadows {
	s := &Shadows{client: client, began: time.Now(), byID: map[int64]*shadow{}}
	s.ctx, s.cut = context.WithCancelCause(context.Background())
	return s
}

// Count takes in how many copies each shadow has stored in its phase, which
// makes shadow_limit hold across servers and restarts.
func (s *Shadows) Count(ctx context.Context, experiments []*arms.Experiment, stored func(context.Context, *arms.Experiment) (int64, error)) error {
	for _, e := range experiments {
		s.mu.Lock()
		known := s.byID[e.ID] != nil
		s.mu.Unlock()
		if !e.Shadow || known && e.FixedArm() != nil {
			continue
		}
		copies, err := stored(ctx, e)
		if err != nil {
			return err
		}
		s.mu.Lock()
		if state := s.of(e); state.phase == e.Phase {
			state.sent = max(state.sent, copies)
		}
		s.mu.Unlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counted = true
	maps.DeleteFunc(s.byID, func(id int64, state *shadow) bool {
		return state.inFlight == 0 && !slices.ContainsFunc(experiments, func(e *arms.Experiment) bool { return e.ID == id })
	})
	return nil
}

// of needs the lock.
func (s *Shadows) of(e *arms.Experiment) *shadow {
	state := s.byID[e.ID]
	if state == nil {
		state = &shadow{reading: rate.NewLimiter(readRate, readBurst), warnings: rate.Sometimes{Interval: time.Minute}}
		s.byID[e.ID] = state
	}
	if state.phase < e.Phase {
		state.phase, state.sent = e.Phase, 0
	}
	return state
}

var (
	errAtLimit = errors.New("the phase has sent its shadow_limit of copies")
	errNoRoom  = errors.New("there is no room for more copies")
)

// reserve takes room for a copy of a request to each arm, or for none.
func (s *Shadows) reserve(e *arms.Experiment, requestBytes int, check func() error) (*shadow, error) {
	copies := len(e.Arms) - 1
	take := func(commit bool) (*shadow, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		state, room := s.of(e), copies*max(requestBytes, leastCopyBytes)
		switch {
		case state.sent+int64(copies) > int64(e.MaxCopies()):
			return state, errAtLimit
		case state.inFlight+room > roomBytes, !s.counted && e.CreatedAt.Before(s.began):
			return state, errNoRoom
		case commit:
			state.sent, state.inFlight = state.sent+int64(copies), state.inFlight+room
		}
		return state, nil
	}
	// The check reads the request, which is neither worth doing in vain nor under the lock.
	state, err := take(false)
	if err == nil {
		err = check()
	}
	if err != nil {
		return state, err
	}
	return take(true)
}

// release gives back the room of one copy.
func (s *Shadows) release(state *shadow, requestBytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	state.inFlight -= max(requestBytes, leastCopyBytes)
}

// Close lets the copies finish until ctx ends, and then cuts them. No call may arrive any more.
func (s *Shadows) Close(ctx context.Context) {
	stop := context.AfterFunc(ctx, func() { s.cut(http.ErrServerClosed) })
	defer stop()
	s.copies.Wait()
	s.client.Close()
}
