// Package recorder takes calls from the request path to the store, so that neither
// a crash nor a database that is down loses or delays one.
//
// Each start, end and outcome is at once appended, as a record, to the journal: a
// folder of files called segments. A proxied call has one for all its experiments.
// Every second the flusher begins a round. It seals
// the segment being written, reads the sealed ones into a batch for each experiment,
// adds the running calls from memory, and puts the batches in the writeQueue, which
// tries each until the store has it. Only then is the segment deleted. So a record
// may be sent twice, and the store keeps it once. After a crash, the next process
// sends what is left, and a start with no end becomes a lost call.
//
// Whatever cannot be kept, because the journal is full or damaged or the store
// refuses a record, is counted as dropped, and reports show that count. While
// the disk is full, calls go to the store from memory, and unkept counts them in case
// the process ends first. A backlog tells how long an experiment's records have waited.
package recorder
