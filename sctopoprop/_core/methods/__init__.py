"""The label propagation methods. Code outside this package knows a method only through its `MethodSpec`."""
