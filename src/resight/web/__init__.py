"""The two HTTP applications, each a FastAPI app with a page in `pages/`.

`service` answers other programs with verdicts, and `review` asks a person a catalogue's questions. The modules beside
them hold what both use: the form of a refusal, the API key, and the skeleton of an app.
"""
