package arms

// Move is a part of the units that a change takes out of one arm.
type Move struct {
	From  string  `json:"from"`
	To    string  `json:"to" doc:"Empty when they leave the experiment, and get the control."`
	Share float64 `json:"share" doc:"Of the units that were in the arm, from 0 to 1."`
	Units int64   `json:"units" doc:"About how many that is of the units seen in the present phase."`
}

// Moves lists who would change arms in going from e to next, and leaves Units
// at 0. Units that only join the experiment have not moved.
func (e *Experiment) Moves(next *Experiment) (moves []Move) {
	if e.Shadow || e.State == StateFinished || e.Assignment == External || next.Assignment == External {
		return nil
	}
	before, after := e.bucketArms(), next.bucketArms()
	had, will, both := map[string]float64{}, map[string]float64{}, map[[2]string]float64{}
	for i := range buckets {
		had[before[i]]++
		will[after[i]]++
		both[[2]string{before[i], after[i]}]++
	}
	for _, from := range e.ArmNames() {
		for _, to := range append(next.ArmNames(), "") {
			share := both[[2]string{from, to}] / had[from]
			if e.Seed != next.Seed { // everyone is drawn again
				share = will[to] / buckets
			}
			if from != to && had[from] > 0 && share > 0 {
				moves = append(moves, Move{From: from, To: to, Share: share})
			}
		}
	}
	return moves
}

// bucketArms names the arm of each value of the hash, or "" where units get none of their own.
func (e *Experiment) bucketArms() []string {
	names := make([]string, buckets)
	for i := range names {
		if arm := e.armAt(float64(i) / buckets); arm != nil && !e.Shadow {
			names[i] = arm.Name
		}
	}
	return names
}
