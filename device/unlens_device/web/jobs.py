"""Routes for following and stopping jobs."""

from flask import Blueprint

from unlens_device.jobs import Jobs
from unlens_device.web.access import Role, requires
from unlens_device.web.replies import Json


def job_routes(jobs: Jobs) -> Blueprint:
    routes = Blueprint("jobs", __name__, url_prefix="/api/v1/jobs")

    @routes.get("")
    @requires(Role.VIEWER)
    def list_jobs() -> list[Json]:
        return [job.describe() for job in jobs.all()]

    @routes.get("/<job_id>")
    @requires(Role.VIEWER)
    def show_job(job_id: str) -> Json:
        return jobs.get(job_id).describe()

    @routes.post("/<job_id>/<any(cancel, pause, resume):order>")
    @requires(Role.OPERATOR)
    def control_job(job_id: str, order: str) -> Json:
        job = jobs.get(job_id)
        {"cancel": job.cancel, "pause": job.pause, "resume": job.resume}[order]()
        return job.describe()

    return routes
