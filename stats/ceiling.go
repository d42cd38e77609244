package stats

// A tail is judged on three ranks a decade apart. The deepest is an
// eighteenth of the calls, and at least fewestTailCalls.
const (
	tailPart        = 18
	fewestTailCalls = 100
	amplyTailCalls  = 500
)

// StopsShort reports whether a curve of finished calls ends at a ceiling, as it
// does when a timeout removes the slowest. Each tenfold step towards the slowest
// call stretches a natural tail about as far as the step before; against a
// ceiling it hardly moves. Deep ranks see a rough ceiling, and shallow ones a
// ceiling that few calls hit.
func (c Curve) StopsShort() bool {
	if c.Calls() < 4*fewestTailCalls {
		return false
	}
	for rank := max(c.Calls()/tailPart, fewestTailCalls); ; rank /= 10 {
		deep, middle, top := c.slowest(rank), c.slowest(rank/10), c.slowest(rank/100)
		if top-middle < 0.4*(middle-deep) {
			return true
		}
		if rank/10 < amplyTailCalls {
			return false
		}
	}
}

// LooksCut is StopsShort for when nothing else suggests a loss. It wants more
// calls, and a tail that was thinning out before it stopped, which a workload
// that is bounded by nature does not have.
func (c Curve) LooksCut() bool {
	if c.Calls() < tailPart*fewestTailCalls || !c.StopsShort() {
		return false
	}
	tail := (c.Quantile(0.99) - c.Quantile(0.89)) / 0.1
	body := (c.Quantile(0.7) - c.Quantile(0.3)) / 0.4
	return tail > 1.5*body
}

// CutBeside reports whether the curve ends sharply where the other, of like calls, goes
// on. The other shows that the workload is not bounded by nature, so this finds a cut
// too deep to leave a thinning tail.
func (c Curve) CutBeside(other Curve) bool {
	const sharp, leastBeyond = 0.25, 0.03
	stretch := func(c Curve) float64 {
		rank := max(c.Calls()/tailPart, fewestTailCalls)
		return (c.slowest(rank/100) - c.slowest(rank/10)) / (c.slowest(rank/10) - c.slowest(rank))
	}
	return min(c.Calls(), other.Calls()) >= 4*fewestTailCalls && stretch(c) < sharp && stretch(other) > sharp && other.Share(c.Longest()) < 1-leastBeyond
}

func (c Curve) slowest(rank float64) float64 { return c.Quantile(1 - (rank-1)/c.Calls()) }
