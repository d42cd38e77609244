package server

import "github.com/labstack/echo/v4"

// Routes returns every route that the server has.
func (s *Server) Routes() []*echo.Route { return s.routes().Routes() }
