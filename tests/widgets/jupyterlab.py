"""Using JupyterLab as a person would, through Playwright. The fixture `lab` gives a `Lab`."""

import os
import secrets

import nbformat

PATIENCE_SECONDS = int(os.environ.get("LAB_PATIENCE_SECONDS", "180"))  # only a failure waits this long
NOTEBOOK = "window.jupyterapp?.shell.currentWidget"


class Lab:
    def __init__(self, browser, folder, url, token):
        self.browser, self.folder, self.url, self.token = browser, folder, url, token
        self.context = browser.new_context()  # one for all pages, so that JupyterLab's scripts are cached
        self.context.set_default_timeout(PATIENCE_SECONDS * 1000)

    def notebook(self, *cells, width=1366):
        """A page with a new notebook open and its kernel ready."""
        name = f"{secrets.token_hex(4)}.ipynb"
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)], metadata=kernel)
        nbformat.write(notebook, self.folder / name)
        return self.open(name, width)

    def open(self, name, width=1366):
        page = self.context.new_page()
        page.set_viewport_size({"width": width, "height": 1000})
        page.goto(f"{self.url}lab/workspaces/{secrets.token_hex(4)}/tree/{name}?token={self.token}")
        wait_for_kernel(page)
        return page

    def save(self, page):
        """The path of the saved notebook."""
        page.evaluate(f"() => {NOTEBOOK}.context.save()")
        return self.folder / page.evaluate(f"() => {NOTEBOOK}.context.path")

    def reopen(self, page):
        """Save the notebook, end its kernel, and open it in a new page."""
        path, width = self.save(page), page.viewport_size["width"]
        page.evaluate(f"() => {NOTEBOOK}.sessionContext.shutdown()")
        page.close()
        return self.open(path.name, width)

    def shut_down_kernels(self):
        for session in self.context.request.get(f"{self.url}api/sessions?token={self.token}").json():
            self.context.request.delete(f"{self.url}api/sessions/{session['id']}?token={self.token}")


def wait_for_kernel(page):
    page.wait_for_function(
        f"""() => {{
            const kernel = {NOTEBOOK}?.sessionContext?.session?.kernel
            return kernel?.connectionStatus === 'connected' && kernel.status === 'idle'
        }}"""
    )


def run_cells(page):
    command(page, "notebook:run-all-cells")


def command(page, name, **arguments):
    """Start one of JupyterLab's commands, without waiting for it."""
    page.evaluate("([name, options]) => { jupyterapp.commands.execute(name, options) }", [name, arguments])


def set_theme(page, theme):
    """Light or Dark. JupyterLab remembers it, so a test must set it back."""
    command(page, "apputils:change-theme", theme=f"JupyterLab {theme}")
    page.wait_for_selector(f"body[data-jp-theme-name='JupyterLab {theme}']", state="attached")
    page.wait_for_selector("#jupyterlab-splash", state="detached")
