"""pi: one file of JSON lines for each session.

The extension pi-subagents keeps a session's subagents in a folder that is named after the session's file.
"""
