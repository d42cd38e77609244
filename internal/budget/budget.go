// Package budget shares a server's memory among its requests.
//
// A request takes from a Claim before it allocates, and claims are summed in an
// account for each kind of work and app. One rule decides: an account may hold
// three quarters of what the others leave, so there is always some for one more.
// Users' calls come first, since side work must leave room for them and they
// need leave none for it. A call that finds no room is refused at once, as a
// delay would be the app's; side work waits a while first.
package budget

import (
	"context"
	"errors"
	"sync"
	"time"
)

// DefaultSize lets one app rewrite a body of the largest size. Calls that come
// when side work has taken its fill can bring the sum to twice this, for a moment.
const DefaultSize = 192 << 20

const (
	longestWait = 10 * time.Second
	// waiterBytes stands for the connection and goroutine of a request that waits.
	waiterBytes = 64 << 10
)

// ErrBusy refuses work that does not fit.
var ErrBusy = errors.New("the server has no memory to spare for this request: send it again shortly")

// Work is what memory is taken for.
type Work string

// The kinds of work. All but Calls are side work.
const (
	Calls    Work = "proxy"
	Copies   Work = "shadow"
	Records  Work = "ingest"
	Spans    Work = "otlp"
	Imports  Work = "import"
	Reports  Work = "report"
	Scans    Work = "scan" // of raw calls, for a report
	Settings Work = "settings"
)

type account struct {
	work Work
	name string
}

// Budget is safe for concurrent use. A nil one has no limit.
type Budget struct {
	// Refused, unless it is nil, is told of each refusal. Set it before any use.
	Refused func(work Work, name string)

	size int64
	wait time.Duration

	mu          sync.Mutex
	accounts    map[account]int64
	calls, side int64
	waiting     int64         // held by claims that wait for more
	freed       chan struct{} // closed when anything is given back; nil if nobody has waited since
}

// New returns a budget of so many bytes.
func New(size int64) *Budget {
	return &Budget{size: size, wait: longestWait, accounts: map[account]int64{}}
}

// Held returns the bytes that users' calls and side work hold.
func (b *Budget) Held() (calls, side int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.calls, b.side
}

// Claim is what one request holds. A nil one has no limit.
type Claim struct {
	budget *Budget
	account
	gone <-chan struct{}
	held int64
}

// Claim returns an empty claim for the app or experiment of that name, if there
// is one. Its waits end with ctx.
func (b *Budget) Claim(ctx context.Context, work Work, name string) *Claim {
	if b == nil {
		return nil
	}
	c := &Claim{budget: b, account: account{work, name}}
	if c.mayWait() {
		c.gone = ctx.Done()
	}
	return c
}

// mayWait is false for a shadow's copy too, which leaves with the user's call or not at all.
func (c *Claim) mayWait() bool { return c.work != Calls && c.work != Copies }

// Take adds to the claim, or returns ErrBusy.
func (c *Claim) Take(bytes int) error {
	if c == nil {
		return nil
	}
	b, n := c.budget, int64(bytes)
	b.mu.Lock()
	fits := c.fits(n) || c.mayWait() && c.waitFor(n)
	if fits {
		c.add(n)
	}
	b.mu.Unlock()
	if fits {
		return nil
	}
	if b.Refused != nil {
		b.Refused(c.work, c.name)
	}
	return ErrBusy
}

// Hold makes the claim at least so large, or returns ErrBusy.
func (c *Claim) Hold(bytes int) error {
	if c == nil {
		return nil
	}
	c.budget.mu.Lock()
	more := bytes - int(c.held)
	c.budget.mu.Unlock()
	if more <= 0 {
		return nil
	}
	return c.Take(more)
}

// Overdraw adds to the claim even without room. It is for finishing work that has been let in.
func (c *Claim) Overdraw(bytes int) {
	if c != nil {
		c.budget.mu.Lock()
		defer c.budget.mu.Unlock()
		c.add(int64(bytes))
	}
}

// Give returns a part of the claim.
func (c *Claim) Give(bytes int) { c.Overdraw(-bytes) }

// Close returns all of the claim.
func (c *Claim) Close() {
	if c != nil {
		c.budget.mu.Lock()
		defer c.budget.mu.Unlock()
		c.add(-c.held)
	}
}

// fits takes a claim for no more than two thirds of the budget. A request of the
// largest size thus runs when little else does, and keeps others like it out.
func (c *Claim) fits(n int64) bool {
	b := c.budget
	n = min(n, b.size*2/3-c.held)
	own, all := b.accounts[c.account], b.calls
	if c.work != Calls {
		all += b.side
	}
	return n <= 0 || own+n <= (b.size-(all-own))*3/4
}

// waitFor is called with the lock. Claims that wait may hold only a quarter of the
// budget, so that they cannot all wait for each other, or pile up without end.
func (c *Claim) waitFor(n int64) bool {
	b, weight := c.budget, c.held+waiterBytes
	if b.waiting > 0 && b.waiting+weight > b.size/4 {
		return false
	}
	b.waiting += weight
	defer func() { b.waiting -= weight }()
	timeout := time.After(b.wait)
	for expired := false; !expired && !c.fits(n); {
		if b.freed == nil {
			b.freed = make(chan struct{})
		}
		freed := b.freed
		b.mu.Unlock()
		select {
		case <-freed:
		case <-timeout:
			expired = true
		case <-c.gone:
			expired = true
		}
		b.mu.Lock()
	}
	return c.fits(n)
}

func (c *Claim) add(n int64) {
	b := c.budget
	c.held += n
	if b.accounts[c.account] += n; b.accounts[c.account] == 0 {
		delete(b.accounts, c.account)
	}
	if c.work == Calls {
		b.calls += n
	} else {
		b.side += n
	}
	if n < 0 && b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}
