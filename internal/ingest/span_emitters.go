package ingest

import (
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/tailgate-ab/tailgate/arms"
)

// The emitters that stop the first-token clock at an event of their own.
const (
	vercel        = arms.FromOTLP + ":vercel"
	anthropic     = arms.FromOTLP + ":anthropic"
	openLLMetry   = arms.FromOTLP + ":openllmetry"
	openInference = arms.FromOTLP + ":openinference"
)

// emitterOf goes only by what a span has from its start. A call that timed out
// lacks the rest, and an arm with more timeouts would seem to have another clock.
func emitterOf(span *spanNode) arms.Source {
	has := attributes{span.Attributes()}
	switch {
	case span.scope == "ai" || span.scope == "gen_ai" || strings.HasPrefix(span.Name(), "ai.") || has.text("ai.operationId") != "":
		return vercel
	case has.text("openinference.span.kind") != "":
		return openInference
	case strings.HasPrefix(span.Name(), "anthropic.messages."):
		return anthropic
	case span.Name() == "openai.chat" || span.Name() == "openai.completion" || strings.HasPrefix(span.scope, "@traceloop/"):
		return openLLMetry
	}
	return arms.FromOTLP
}

// marksTheEnd reports whether an emitter gives every finished call a finish reason
// or the status OK. Its count of output tokens then proves nothing: Anthropic and
// Gemini send one long before the end.
func marksTheEnd(emitter arms.Source) bool {
	return emitter == vercel || emitter == anthropic || emitter == openInference
}

// spanKind is what a span stands for.
type spanKind int

const (
	otherSpan      spanKind = iota // such as an agent, a tool or an embedding, which may repeat a call's token counts
	generationSpan                 // one call to a model
	evaluationSpan                 // one evaluation of a flag, as OpenFeature's SpanHook makes
	unreadSpan                     // it names a model, in a convention that is not known here
)

func kindOf(span ptrace.Span) spanKind {
	has := attributes{span.Attributes()}
	generationIf := func(yes bool) spanKind {
		if yes {
			return generationSpan
		}
		return otherSpan
	}
	isStep := func(name string) bool {
		return strings.HasSuffix(name, ".doStream") || strings.HasSuffix(name, ".doGenerate")
	}
	if step := has.text("ai.operationId"); step != "" {
		return generationIf(isStep(step))
	}
	if operation := has.text("gen_ai.operation.name", "llm.request.type", "openinference.span.kind"); operation != "" {
		return generationIf(slices.Contains([]string{"chat", "text_completion", "generate_content", "completion", "LLM"}, operation))
	}
	switch {
	case isStep(span.Name()), span.Kind() == ptrace.SpanKindClient && has.text("gen_ai.provider.name", "gen_ai.system") != "":
		return generationSpan
	case strings.HasPrefix(span.Name(), "feature_flag"):
		return evaluationSpan
	}
	for key := range has.All() {
		if slices.ContainsFunc([]string{".model", ".model_name", ".model.name"}, func(end string) bool { return strings.HasSuffix(key, end) }) &&
			!strings.HasPrefix(key, "device.") {
			return unreadSpan
		}
	}
	return otherSpan
}
