"""Gemini CLI: one file for each session or subagent, of JSON lines or, formerly, one JSON document."""
