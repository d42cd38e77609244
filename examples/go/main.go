// A call through the proxy. Needs OPENAI_API_KEY.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"net/http"
	"os"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
)

func main() {
	server := cmp.Or(os.Getenv("TAILGATE_SERVER"), "http://127.0.0.1:8080")
	client := openai.NewClient(option.WithBaseURL(server + "/x/support-bot"))

	var response *http.Response
	stream := client.Chat.Completions.NewStreaming(context.Background(), openai.ChatCompletionNewParams{
		Model: "gpt-5-mini",
		Messages: []openai.ChatCompletionMessageParamUnion{
			openai.SystemMessage("You help our customers. Explain step by step."),
			openai.UserMessage("How do I reset my password?"),
		},
	}, option.WithHeader("Tailgate-Unit", "user-42"), option.WithResponseInto(&response))
	for stream.Next() {
		fmt.Print(stream.Current().Choices[0].Delta.Content)
	}
	if err := stream.Err(); err != nil {
		log.Fatal(err)
	}
	fmt.Println("\narm:", response.Header.Get("Tailgate-Arm"))
}
