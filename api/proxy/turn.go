package proxy

import (
	"cmp"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
)

// rememberedTurns bounds openTurns, at about 20 MB.
const rememberedTurns = 100_000

// openTurns keeps a turn with neither a unit nor an id in one arm, by assigning
// its later calls as its first was. It maps a link to that first call's id.
type openTurns = lru.Cache[uint64, string]

func newOpenTurns() *openTurns {
	open, _ := lru.New[uint64, string](rememberedTurns) // fails only for a size below 1
	return open
}

// callTurn is what ties a call to the others of its turn.
type callTurn struct {
	// assignBy is what the call's arm is drawn from.
	assignBy string
	linker   dialect.Linker
	id       string
	open     *openTurns // nil if the app named a unit or a turn
}

func (p *Proxy) findTurn(request *dialect.Request, labels *callLabels) callTurn {
	t := callTurn{assignBy: cmp.Or(labels.unit, labels.turn), linker: request.Link(p.config.LinkKey(), labels.unit), id: labels.turn}
	if t.assignBy != "" {
		return t
	}
	first, _ := p.openTurns.Get(t.linker.Follows)
	// Only a retry header tells a retry from someone else with the same question.
	if first == "" && labels.attempt > 0 {
		first, _ = p.openTurns.Get(t.linker.Repeats)
	}
	t.assignBy, t.open = cmp.Or(first, labels.id), p.openTurns
	return t
}

func (t *callTurn) label(c *arms.Call) {
	c.Turn, c.Links = t.id, arms.Links{Follows: t.linker.Follows, Repeats: t.linker.Repeats}
}

// ended must come before the app has all of the reply.
func (t *callTurn) ended(c *arms.Call) {
	if t.open == nil {
		return
	}
	for _, link := range c.Links.Asks {
		if link != 0 {
			t.open.Add(link, t.assignBy)
		}
	}
	if c.Ending != arms.OK {
		t.open.Add(c.Links.Repeats, t.assignBy)
	}
}
