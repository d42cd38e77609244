FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/tailgate ./cmd/tailgate && mkdir /out/data

# The image holds no Postgres: give it TAILGATE_DATABASE_URL.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/tailgate /usr/local/bin/tailgate
COPY --from=build --chown=nonroot:nonroot /out/data /var/lib/tailgate
WORKDIR /etc/tailgate
VOLUME /var/lib/tailgate
EXPOSE 8080
ENTRYPOINT ["tailgate"]
CMD ["serve", "--listen", ":8080", "--data-dir", "/var/lib/tailgate", "--log-format", "json"]
