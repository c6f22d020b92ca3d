"""The published studies: for each, the tables that only it needs, and its answer."""

from scripts.studies.prose import Prose, if_timed, scope

__all__ = ["Prose", "if_timed", "scope"]
