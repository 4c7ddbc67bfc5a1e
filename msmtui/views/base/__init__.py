"""The classes that a view is declared with: View, Subview, Parameter, Control, Action and ViewState."""
