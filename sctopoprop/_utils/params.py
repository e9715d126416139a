"""Field annotations that state where the default of a parameter comes from."""

from typing import Annotated

type Published[Value] = Annotated[Value, "stated in the publication of the method"]
type Chosen[Value] = Annotated[Value, "set by hand, and checked on the benchmark's data sets"]
