package stats

import "math"

const (
	// Groups is how many groups units are hashed into. Calls of one unit are
	// alike, so variances are taken over groups and not over calls.
	Groups = 128
	// FewestGroups is how many groups must be in use for an interval.
	FewestGroups = 5
)

// PerGroup holds a number for each group.
type PerGroup [Groups]float64

// Add adds the other's numbers, group by group.
func (p *PerGroup) Add(other *PerGroup) {
	for g := range p {
		p[g] += other[g]
	}
}

// AddTimes adds the other's numbers, each multiplied by the weight.
func (p *PerGroup) AddTimes(other *PerGroup, weight float64) {
	for g := range p {
		p[g] += weight * other[g]
	}
}

// Sum adds up the groups.
func (p *PerGroup) Sum() (sum float64) {
	for _, n := range p {
		sum += n
	}
	return sum
}

// Used counts the groups that hold any calls.
func (p *PerGroup) Used() (used int) {
	for _, calls := range p {
		if calls > negligible {
			used++
		}
	}
	return used
}

// Clumping is the variance of the groups' call counts over their mean. It
// estimates how many calls the unit of a typical call makes, which is the
// design effect when all calls of a unit behave as one.
func (p *PerGroup) Clumping() float64 {
	mean, squares := p.Sum()/Groups, 0.0
	if mean <= 0 {
		return 1
	}
	for _, calls := range p {
		squares += (calls - mean) * (calls - mean)
	}
	return max(1, squares/(Groups-1)/mean)
}

// clusteredVariance sums the squared influences. A large group pulls the
// estimate towards itself and so hides its own residual, which dividing by the
// other groups' share of the calls undoes.
func clusteredVariance(influence, calls *PerGroup) (variance float64) {
	total := calls.Sum()
	for g, u := range influence {
		if others := 1 - calls[g]/total; others > negligible {
			variance += u * u / (others * others)
		}
	}
	return variance
}

// correlation is that of two sets of influences, each of which sums to zero.
func correlation(a, b *PerGroup) float64 {
	var aa, ab, bb float64
	for g := range a {
		aa, ab, bb = aa+a[g]*a[g], ab+a[g]*b[g], bb+b[g]*b[g]
	}
	if aa*bb <= 0 {
		return 0
	}
	return ab / math.Sqrt(aa*bb)
}

// CallsPerUnit returns the mean calls of a unit and its standard error, given the calls by group.
func CallsPerUnit(calls *PerGroup, units int64) (mean, stdErr float64) {
	// The groups give the sum of the units' squared calls only roughly, so a small remainder is not believed.
	const leastRemainder = 0.2
	mean, squares := calls.Sum()/float64(units), calls.Clumping()*calls.Sum()
	return mean, math.Sqrt(max(squares-mean*calls.Sum(), leastRemainder*squares)) / float64(units)
}
