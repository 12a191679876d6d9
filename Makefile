VENV := .venv/bin

.PHONY: shaders runner

shaders:
	@$(VENV)/python -m scripts.shaders

runner:
	@$(VENV)/python -m scripts.runners
