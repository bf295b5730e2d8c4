from fastapi import FastAPI

from regline.main import create_app

app = FastAPI()
app.mount("/stats", create_app())
